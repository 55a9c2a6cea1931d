/* The standard's reads and writes. A nonblocking one may go on in the background. Any other is made before
 * its call returns, also in the split forms. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"
#include "core/io/file.h"

enum io_access_flags {
    IO_READ = 0,
    IO_WRITE = 1,
    IO_EXPLICIT_OFFSET = 2, /* without this or IO_SHARED_POINTER, at the individual pointer */
    IO_SHARED_POINTER = 4,
    IO_COLLECTIVE = 8,
    IO_SPLIT = 16,                  /* the call that begins a split collective */
    IO_NONBLOCKING_COLLECTIVE = 32, /* of a write, in place of IO_COLLECTIVE */
};
/* At most one of `status` and `request` is given. */
int io_access(int flags, struct file *file, MPI_Offset offset, const void *address, MPI_Count count,
              struct datatype *datatype, MPI_Status *status, struct request **request);
int io_end_split(int flags, struct file *file, MPI_Status *status);

/* For the API table: the collective calls at a rank that has an invalid argument. It takes part with no data,
 * since the others wait for it, and returns the error. The other collective reads wait for nobody. */
int io_skip_write_all(struct file *file, int error);
int io_skip_iwrite_all(struct file *file, int error);
int io_skip_write_ordered(struct file *file, int error);
int io_skip_read_ordered(struct file *file, int error);
