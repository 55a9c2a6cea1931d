set(generated ${PROJECT_BINARY_DIR}/generated/fortran)
exeunt_generate(--fortran ${PROJECT_BINARY_DIR})
file(GLOB sources CONFIGURE_DEPENDS *.c)

set_source_files_properties(${generated}/entry_points.c PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)
add_library(mpifort_abi SHARED ${sources} types.F90 ${generated}/entry_points.c ${generated}/mpi.f90 ${generated}/mpi_f08.f90)
target_include_directories(mpifort_abi PRIVATE ${generated})
target_compile_definitions(mpifort_abi PRIVATE FORTRAN_ABI="bindings/fortran/standard_abi.h")
target_compile_options(mpifort_abi PRIVATE $<$<COMPILE_LANGUAGE:Fortran>:-ffree-line-length-none -w>)
target_link_libraries(mpifort_abi PUBLIC mpi_abi PRIVATE exeunt_base ${CMAKE_DL_LIBS})
# Its common blocks serve libraries that are loaded later, so it is never unloaded.
target_link_options(mpifort_abi PRIVATE LINKER:-z,nodelete)
set_target_properties(mpifort_abi PROPERTIES SOVERSION 1 Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/include
                      LINKER_LANGUAGE C INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
install(TARGETS mpifort_abi LIBRARY DESTINATION lib)

add_library(fortran_common_blocks MODULE plugin/export_common_blocks.c)
set_target_properties(fortran_common_blocks PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/exeunt
                      INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
add_dependencies(mpifort_abi fortran_common_blocks)
install(TARGETS fortran_common_blocks LIBRARY DESTINATION lib/exeunt)
