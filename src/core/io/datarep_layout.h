/* A datatype as it lies in a file whose representation gives values other sizes than they have in memory. The
 * standard defines that by repeating the datatype's constructors on the file's predefined datatypes:
 * distances in elements shrink or grow with those, and distances in bytes stay as they are. Call with the
 * global lock held. */
#pragma once

#include "core/io/file.h"

/* Gives a reference to a datatype that has the bytes which this one has in the file. */
int datarep_layout(const struct file_view *view, struct datatype *datatype, struct datatype **layout);
