# The explorer names their source lines, so they have debug information.
file(GLOB planted_sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS planted_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(planted_${name} ${source})
  target_compile_definitions(planted_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(planted_${name} PRIVATE -g -O0)
  target_link_libraries(planted_${name} PRIVATE mpi_abi)
  set_target_properties(planted_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs/planted)
endforeach()
