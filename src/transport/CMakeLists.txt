exeunt_layer(transport exeunt_base ${CMAKE_DL_LIBS})

# libfabric is loaded when a job first needs it, so only its headers are used here.
target_include_directories(exeunt_transport PRIVATE ${FABRIC_INCLUDE_DIRS})
