# The benchmark builds these with each library's mpicc. They are listed here for the compiler's warnings and the linters.
foreach(name time_checkpoints time_operations time_start_and_exit)
  add_library(bench_${name} OBJECT ${name}.c)
  target_link_libraries(bench_${name} PRIVATE mpi_abi)
endforeach()
