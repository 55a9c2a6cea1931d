# Each source in programs/ is one MPI program, built as programs/NAME in the build folder.
enable_language(CXX)
file(GLOB sources CONFIGURE_DEPENDS programs/*.c programs/*.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  target_compile_definitions(program_${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(program_${name} PRIVATE mpi_abi Threads::Threads m)
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
endforeach()
target_link_libraries(program_pmix_client PRIVATE PkgConfig::PMIX)
