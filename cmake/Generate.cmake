# Runs the bindings generator while configuring, so that every target finds its headers without depending on it.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(exeunt_generate)
  execute_process(COMMAND ${Python3_EXECUTABLE} -B -m generator ${ARGN}
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src/bindings COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/bindings/api/*.api)
file(GLOB_RECURSE generator CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/bindings/generator/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables} ${generator})
exeunt_generate(--c ${PROJECT_BINARY_DIR})
list(TRANSFORM tables REPLACE ".*/([^/]+)\\.api$" "${PROJECT_BINARY_DIR}/generated/\\1.c"
     OUTPUT_VARIABLE EXEUNT_ENTRY_POINTS)

# The build folder is laid out like an install prefix.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} ${header} COPYONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ DESTINATION include)
