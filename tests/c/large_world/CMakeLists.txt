# tests/scenarios/test_large_world.py runs it.
add_executable(large_world_launcher launcher.c stand_in.c)
foreach(layer core ft transport base)
  target_link_libraries(large_world_launcher PRIVATE exeunt_${layer})
endforeach()
set_target_properties(large_world_launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
