# Writes the compiler wrapper bin/NAME, and links to it under the other names.
function(exeunt_wrapper name language variable compiler libraries)
  set(bin ${PROJECT_BINARY_DIR}/bin)
  configure_file(wrappers/wrapper.sh.in ${bin}/${name} @ONLY FILE_PERMISSIONS
                 OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${bin}/${name} DESTINATION bin)
  foreach(alias IN LISTS ARGN)
    file(CREATE_LINK ${name} ${bin}/${alias} SYMBOLIC)
    install(FILES ${bin}/${alias} DESTINATION bin)
  endforeach()
endfunction()

function(exeunt_package package link_flags)
  configure_file(wrappers/exeunt.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/${package}.pc DESTINATION lib/pkgconfig)
endfunction()

# The library has no C++ in it, so it is built without a C++ compiler.
set(cxx c++)
if(CMAKE_CXX_COMPILER)
  set(cxx ${CMAKE_CXX_COMPILER})
elseif(DEFINED ENV{CXX})
  find_program(EXEUNT_CXX_COMPILER $ENV{CXX} c++)
  set(cxx ${EXEUNT_CXX_COMPILER})
endif()

exeunt_wrapper(mpicc C EXEUNT_CC ${CMAKE_C_COMPILER} mpi_abi mpicc_abi)
exeunt_wrapper(mpicxx C++ EXEUNT_CXX ${cxx} mpi_abi mpic++ mpicxx_abi)
exeunt_package(exeunt -lmpi_abi)
if(EXEUNT_FORTRAN)
  # Programs that include mpif.h pass buffers of several types to one procedure.
  set(extra_flags -fallow-argument-mismatch)
  exeunt_wrapper(mpifort Fortran EXEUNT_FC ${CMAKE_Fortran_COMPILER} "mpifort_abi mpi_abi" mpif90 mpif77)
  exeunt_package(exeunt-fortran "-lmpifort_abi -lmpi_abi")
endif()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/exeunt)

# Puts the Python package of this name in lib/exeunt/python.
function(exeunt_python_package package)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${package}/*.py ${package}/py.typed
       ${package}/*.js ${package}/*.css)
  foreach(module IN LISTS modules)
    configure_file(${module} ${PROJECT_BINARY_DIR}/lib/exeunt/python/${module} COPYONLY)
  endforeach()
  install(FILES ${modules} DESTINATION lib/exeunt/python/${package})
endfunction()

exeunt_python_package(exeunt)
exeunt_python_package(mpiscenario)
exeunt_python_package(mpiscenario/explore)
configure_file(wrappers/mpiscenario.in ${PROJECT_BINARY_DIR}/bin/mpiscenario COPYONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/mpiscenario DESTINATION bin)

add_subdirectory(mpisim)
