/* The representations of data in a file: their names, and the conversion of a buffer. Call with the global
 * lock held. */
#pragma once

#include "core/engine/transfer.h"
#include "core/io/file.h"

struct datarep {
    char name[MPI_MAX_DATAREP_STRING];
    void (*read)(void), (*write)(void);
    MPI_Datarep_extent_function *extent; /* NULL for the predefined ones */
    void *state;
    bool wide, is_external32;
    struct datarep *next;
};

/* The conversion functions are the large-count ones if `wide`. */
int datarep_register(const char *name, void (*read)(void), void (*write)(void),
                     MPI_Datarep_extent_function *extent, void *state, bool wide);

/* NULL if the name is that of the native representation, or of none. */
const struct datarep *datarep_find(const char *name);
bool datarep_is_native(const char *name);
/* How many bytes of the file stand for the first `bytes` of a buffer's packed form. */
int datarep_file_bytes(const struct file_view *view, const struct datatype *datatype, MPI_Count bytes,
                       MPI_Count *measure);
/* Between a buffer, of which `bytes` of the packed form count, and its form in the file. */
int datarep_convert(const struct file_view *view, bool writes, struct buffer buffer, MPI_Count bytes,
                    void *converted);
