/* One process's reads and writes through its view. A write touches only its own bytes, so one that is cut
 * short cannot spoil those between its pieces. The bytes are contiguous in memory. Call with the global lock
 * held. */
#pragma once

#include "core/io/file.h"
#include "core/io/file_view.h"

int independent_write_extent(const struct file *file, struct file_extent extent, const char *bytes);
int independent_write(const struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length);
/* `*length` becomes what there was before the end of the file. */
int independent_read(const struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length);
