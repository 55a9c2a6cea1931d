cmake_minimum_required(VERSION 3.24)
project(Exeunt VERSION 0.1.0 LANGUAGES C DESCRIPTION "An MPI library whose jobs always end the way they should")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ON)
# Assertions stay on in every build, so the library that users run is the one that the tests ran.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-UNDEBUG>)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
add_link_options(LINKER:--as-needed)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wall$<SEMICOLON>-Wextra$<SEMICOLON>-Wshadow>)

include(cmake/Dependencies.cmake)

# What every part of the product is compiled with.
add_library(exeunt_common INTERFACE)
target_include_directories(exeunt_common INTERFACE src include ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR})
target_compile_definitions(exeunt_common INTERFACE _GNU_SOURCE EXEUNT_VERSION="${PROJECT_VERSION}")
# GCC packs neighbouring fields into vectors, and a wide load of narrow stores stalls the small-message path.
target_compile_options(exeunt_common INTERFACE
  $<$<COMPILE_LANG_AND_ID:C,GNU>:-fno-tree-slp-vectorize -fno-plt -fno-semantic-interposition>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # Without it, a prefetch for writing only reads.
  target_compile_options(exeunt_common INTERFACE $<$<COMPILE_LANGUAGE:C>:-mprfchw>)
endif()
target_link_libraries(exeunt_common INTERFACE Threads::Threads PkgConfig::SODIUM m)

include(cmake/Sanitize.cmake)
include(cmake/Fortran.cmake)
include(cmake/Generate.cmake)

# Makes the static library exeunt_NAME of every C file below the current folder.
function(exeunt_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(exeunt_${name} STATIC ${sources})
  target_link_libraries(exeunt_${name} PUBLIC exeunt_common ${ARGN})
endfunction()

set(parts src/base src/ft src/transport src/core src/bindings src/launcher tools tools/info examples)
if(BUILD_TESTING)
  enable_testing()
  list(APPEND parts tests/c tests/scenarios bench)
endif()
foreach(part IN LISTS parts)
  add_subdirectory(${part})
endforeach()

install(DIRECTORY docs/man/ DESTINATION share/man/man1 FILES_MATCHING PATTERN *.1)
install(DIRECTORY docs/man/ DESTINATION share/man/man3 FILES_MATCHING PATTERN *.3)
include(cmake/Package.cmake)
