exeunt_layer(core exeunt_transport $<TARGET_NAME_IF_EXISTS:exeunt_ft> exeunt_base PkgConfig::PMIX PkgConfig::HWLOC
             ${CMAKE_DL_LIBS})
