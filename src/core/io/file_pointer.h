/* File pointers. The shared one is a counter in a window, so it needs no helper file. Call with the global
 * lock held. */
#pragma once

#include "core/io/file.h"

int file_pointer_seek(struct file *file, MPI_Offset offset, int whence, bool shared);
int file_pointer_get(struct file *file, MPI_Offset *offset, bool shared);

/* Adds to the shared pointer, or sets it, and gives its former value. */
int file_pointer_change_shared(struct file *file, MPI_Offset value, bool adds, MPI_Offset *former);
/* Collective. Moves the shared pointer, and gives the ranks consecutive places in their order. */
int file_pointer_claim_in_order(struct file *file, MPI_Offset etypes, MPI_Offset *offset);
