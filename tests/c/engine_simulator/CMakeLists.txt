# tests/spec/test_engine_simulator.py runs it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(engine_simulator ${sources})
foreach(layer core ft transport base)
  target_link_libraries(engine_simulator PRIVATE exeunt_${layer})
endforeach()
foreach(function malloc calloc realloc free)
  target_link_options(engine_simulator PRIVATE LINKER:--wrap=${function})
endforeach()
set_target_properties(engine_simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# The compiler must not see through the wrappers of leaks.c.
set_source_files_properties(leaks.c PROPERTIES COMPILE_OPTIONS -fno-lto)
