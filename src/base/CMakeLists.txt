exeunt_layer(base)
