file(GLOB sources CONFIGURE_DEPENDS *.c)
set_source_files_properties(${EXEUNT_ENTRY_POINTS} PROPERTIES COMPILE_OPTIONS "-Wno-unused-parameter;-Wno-unused-variable")

add_library(mpi_abi SHARED ${sources} ${EXEUNT_ENTRY_POINTS})
target_include_directories(mpi_abi INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(mpi_abi PRIVATE exeunt_common)
target_link_libraries(mpi_abi PRIVATE exeunt_core)
# The library's threads and exit handlers outlive a dlclose, so it is never unloaded.
# It loads PMIx only under a launcher that speaks it, and of the link to that keeps just the run path.
target_link_options(mpi_abi PRIVATE LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--no-undefined,-z,nodelete,-O1)
set_target_properties(mpi_abi PROPERTIES SOVERSION 1 BUILD_WITH_INSTALL_RPATH ON
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS mpi_abi LIBRARY DESTINATION lib)

set(EXEUNT_CALL_RECORD "" CACHE FILEPATH "For tests: the file in which the library marks each function that is called")
if(EXEUNT_CALL_RECORD)
  target_compile_definitions(mpi_abi PRIVATE CALL_RECORD="${EXEUNT_CALL_RECORD}")
endif()

add_subdirectory(mpich)
if(EXEUNT_FORTRAN)
  add_subdirectory(fortran)
endif()
