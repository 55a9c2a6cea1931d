# Programs of the folder above once more, built for MPICH's ABI, as programs/mpich/NAME in the build folder.
foreach(name point_to_point requests collectives communicators datatypes topologies windows files
             info_attributes_errhandlers tool_interface)
  add_executable(mpich_program_${name} ../${name}.c)
  target_compile_definitions(mpich_program_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(mpich_program_${name} PRIVATE $<$<CONFIG:Release>:-O0>)
  target_link_libraries(mpich_program_${name} PRIVATE mpich_abi Threads::Threads m)
  set_target_properties(mpich_program_${name} PROPERTIES OUTPUT_NAME ${name} INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs/mpich)
endforeach()

# test_mpich_abi.py builds this in several ways. It is listed here for the compiler's warnings and the linters.
add_library(mpich_program_prebuilt OBJECT prebuilt.c)
