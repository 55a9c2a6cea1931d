/* One process's reads and writes through its view. A write touches only its own bytes, so one that is cut
 * short cannot spoil those between its pieces. The bytes are contiguous in memory. Call with the global lock
 * held, except where a function says otherwise. */
#pragma once

#include "core/io/file.h"
#include "core/io/file_view.h"

struct independent_access {
    bool writes;
    MPI_Offset position;
    char *bytes;
    MPI_Offset length;      /* of a read, it becomes what there was before the end of the file */
    int number;             /* 0, or the errno value with which it has failed */
    MPI_Offset size_needed; /* of the file, by the write that has failed */
};

/* From any thread, without the global lock. The view must not change meanwhile. */
void independent_perform(const struct file *file, struct independent_access *access);
/* Likewise, at a place of the file itself. False for an error, which is left in `access`. */
bool independent_write_extent(const struct file *file, struct independent_access *access,
                              struct file_extent extent, char *bytes);
/* The explained error of an access that has been performed. */
int independent_explain(const char *path, const struct independent_access *access);

int independent_write(const struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length);
/* `*length` becomes what there was before the end of the file. */
int independent_read(const struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length);
