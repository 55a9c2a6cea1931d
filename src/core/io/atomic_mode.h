/* Keeps the accesses to a file in atomic mode apart. The file system's locks do that if they reach every
 * member. If not, as on Lustre without the mount option flock, a lock of the window that has the shared
 * pointer does. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/io/file.h"

/* Collective. Sets `locks`. */
int atomic_mode_choose_locks(struct file *file);

/* For an access through the view. Outside atomic mode they do nothing. */
int atomic_mode_lock(struct file *file, bool writes, MPI_Offset position, MPI_Offset length);
void atomic_mode_unlock(struct file *file, MPI_Offset position, MPI_Offset length);
