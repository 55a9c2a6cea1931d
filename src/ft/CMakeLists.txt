exeunt_layer(ft exeunt_base)
