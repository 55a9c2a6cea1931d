# Takes the place of ssh and of the agent. It is linked with only the libraries that it uses, to start quickly.
add_executable(stand_in_agent stand_in_agent.c)
target_link_libraries(stand_in_agent PRIVATE exeunt_launcher)
target_link_options(stand_in_agent PRIVATE LINKER:--as-needed)
set_target_properties(stand_in_agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
