file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(mpisim ${sources})
target_link_libraries(mpisim PRIVATE exeunt_ft exeunt_launcher)
install(TARGETS mpisim DESTINATION bin)
set_target_properties(mpisim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

configure_file(plot_accusations.py ${PROJECT_BINARY_DIR}/bin/mpisim-plot COPYONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/mpisim-plot DESTINATION bin)
