foreach(name search heat termination_handler flawed_solver wave)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE mpi_abi m)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples INSTALL_RPATH $ORIGIN/../..)
  install(TARGETS example_${name} RUNTIME DESTINATION lib/exeunt/examples)
  install(FILES ${name}.c DESTINATION lib/exeunt/examples)
endforeach()
install(PROGRAMS demo.sh DESTINATION lib/exeunt/examples)
