/* Collective writes of small interleaved pieces, in two phases. The file is taken a stretch at a time; the
 * ranks send each part of the stretch to one of them, which writes it in as few calls as its holes allow.
 * Call with the global lock held. */
#pragma once

#include "core/io/file.h"

/* Collective. The bytes are contiguous in memory. */
int collective_write(struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length);
