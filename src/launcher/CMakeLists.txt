# The shared libev exports event_* symbols that would shadow those of libevent, which PMIx uses.
find_library(EV_ARCHIVE libev.a REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(exeunt_launcher STATIC ${sources})
target_link_libraries(exeunt_launcher PUBLIC exeunt_base ${EV_ARCHIVE} PkgConfig::PMIX PkgConfig::HWLOC
                      PkgConfig::JANSSON PkgConfig::LIBDW m ${CMAKE_DL_LIBS})
target_link_options(exeunt_launcher INTERFACE LINKER:--exclude-libs,ALL)

add_executable(mpiexec main.c)
target_link_libraries(mpiexec PRIVATE exeunt_launcher)
# CMake would pad the run path for the installation with an empty entry, which stands for the working folder.
set_target_properties(mpiexec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin BUILD_WITH_INSTALL_RPATH ON)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS mpiexec RUNTIME DESTINATION bin)
foreach(alias mpirun mpiexec.hydra)
  file(CREATE_LINK mpiexec ${PROJECT_BINARY_DIR}/bin/${alias} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/bin/${alias} DESTINATION bin)
endforeach()
