set(generated ${PROJECT_BINARY_DIR}/generated/mpich)
set(folder lib/exeunt/mpich)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS constants.ini)
exeunt_generate(--mpich ${PROJECT_BINARY_DIR})
# Thousands of functions that only convert and call gain nothing from more than -O1, and take much longer.
set_source_files_properties(${generated}/entry_points.c ${generated}/fortran_entry_points.c
                            ${generated}/fortran_modules.c PROPERTIES
                            COMPILE_OPTIONS "-Wno-unused-parameter;$<$<CONFIG:Release>:-O1>")

# The Fortran bindings once more, with the <mpi.h> of MPICH's ABI. They are all C, so this needs no Fortran compiler.
file(GLOB shared_sources CONFIGURE_DEPENDS ../fortran/*.c)
list(FILTER shared_sources EXCLUDE REGEX "/(standard_abi|common_blocks)\\.c$")
add_library(mpich_fortran OBJECT ${shared_sources} ${generated}/fortran_entry_points.c)
target_include_directories(mpich_fortran BEFORE PRIVATE ${generated}/include)
target_compile_definitions(mpich_fortran PRIVATE FORTRAN_ABI="bindings/mpich/fortran_abi.h")
target_link_libraries(mpich_fortran PRIVATE exeunt_common)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/soname\\.c$")
add_library(exeunt_mpich SHARED ${sources} ${generated}/entry_points.c ${generated}/fortran_modules.c
            ${PROJECT_SOURCE_DIR}/src/core/attribute/value.c)
target_link_libraries(exeunt_mpich PRIVATE mpich_fortran exeunt_base mpi_abi)
# The native library keeps pointers to its functions, so it is never unloaded.
target_link_options(exeunt_mpich PRIVATE LINKER:--no-undefined,-z,nodelete)
set_target_properties(exeunt_mpich PROPERTIES INSTALL_RPATH $ORIGIN/../..)
set(libraries exeunt_mpich)

# As MPICH itself, Intel MPI, Cray MPICH and MVAPICH name them, and as Debian does. None has a name without its
# version, which would also stand for Open MPI's.
foreach(name mpi mpifort mpich mpichfort)
  add_library(mpich_${name} SHARED soname.c)
  target_link_libraries(mpich_${name} PRIVATE -Wl,--push-state,--no-as-needed exeunt_mpich -Wl,--pop-state)
  set_target_properties(mpich_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.12 INSTALL_RPATH $ORIGIN)
  list(APPEND libraries mpich_${name})
endforeach()

set_target_properties(${libraries} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                      BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(mpich_fortran ${libraries} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
install(TARGETS ${libraries} LIBRARY DESTINATION ${folder})

# For the tests and the benchmark, which build programs for MPICH's ABI without MPICH.
add_library(mpich_abi INTERFACE)
target_include_directories(mpich_abi INTERFACE ${generated}/include)
target_link_libraries(mpich_abi INTERFACE exeunt_mpich)
