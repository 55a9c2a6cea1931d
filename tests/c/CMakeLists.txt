pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_NAME.c is one cmocka program, linked with the layers of the product.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  foreach(layer launcher core ft transport base)
    target_link_libraries(${name} PRIVATE exeunt_${layer})
  endforeach()
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()
set_tests_properties(test_collective_costs PROPERTIES LABELS unsanitized)

add_subdirectory(engine_simulator)
add_subdirectory(large_world)
add_subdirectory(stand_in_agent)
