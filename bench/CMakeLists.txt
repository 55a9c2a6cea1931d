# The benchmark builds these with each library's mpicc. They are listed here for the compiler's warnings and the linters.
file(GLOB sources CONFIGURE_DEPENDS *.c time_operations/*.c)
add_library(bench_programs OBJECT ${sources})
target_link_libraries(bench_programs PRIVATE mpi_abi)
