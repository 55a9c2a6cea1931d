# Each source in programs/ is one MPI program, built as programs/NAME in the build folder.
enable_language(CXX)
file(GLOB sources CONFIGURE_DEPENDS programs/*.c programs/*.cpp)
if(EXEUNT_FORTRAN)
  file(GLOB fortran_sources CONFIGURE_DEPENDS programs/*.f programs/*.f90)
  list(APPEND sources ${fortran_sources})
endif()
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  target_compile_definitions(program_${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(program_${name} PRIVATE mpi_abi Threads::Threads m)
  if(source IN_LIST fortran_sources)
    target_link_libraries(program_${name} PRIVATE mpifort_abi)
  endif()
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
endforeach()
target_link_libraries(program_pmix_client PRIVATE PkgConfig::PMIX)
target_compile_options(program_where PRIVATE -g)

# The matrix is one program with a source for each chapter.
file(GLOB matrix_sources CONFIGURE_DEPENDS programs/matrix/*.c)
add_executable(program_matrix ${matrix_sources})
target_compile_definitions(program_matrix PRIVATE _GNU_SOURCE)
target_link_libraries(program_matrix PRIVATE mpi_abi Threads::Threads)
set_target_properties(program_matrix PROPERTIES OUTPUT_NAME matrix
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

add_subdirectory(programs/mpich)
add_subdirectory(programs/planted)

# Takes libfabric's place, in a folder of its own.
add_library(strict_fabric SHARED strict_fabric/strict_fabric.c)
target_include_directories(strict_fabric PRIVATE ${FABRIC_INCLUDE_DIRS})
target_compile_definitions(strict_fabric PRIVATE _GNU_SOURCE REAL_LIBFABRIC="${FABRIC_LIBDIR}/libfabric.so.1")
target_link_libraries(strict_fabric PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(strict_fabric PROPERTIES OUTPUT_NAME fabric SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs/strict_fabric)
