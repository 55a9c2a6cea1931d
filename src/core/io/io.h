/* Files: the functions behind the standard's. Every access is made before its call returns, also in the
 * nonblocking and split forms. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/engine/transfer.h"

struct file;

int file_open(struct comm *comm, const char *name, int mode, struct info *info, struct file **result);
int file_close(struct file *file);
int file_delete(const char *name);
int file_resize(struct file *file, MPI_Offset size, bool only_grow);
int file_get_size(struct file *file, MPI_Offset *size);
int file_get_mode(struct file *file, int *mode);
int file_set_info(struct file *file, struct info *info);
int file_get_info(struct file *file, struct info **info);
int file_set_atomicity(struct file *file, int flag);
int file_get_atomicity(struct file *file, int *flag);
int file_sync(struct file *file);

static inline struct comm *file_comm(struct file *file)
{
    return ((struct comm_owner *)file)->comm;
}

int view_set(struct file *file, MPI_Offset displacement, struct datatype *etype, struct datatype *filetype,
             const char *representation, struct info *info);
int view_get(struct file *file, MPI_Offset *displacement, struct datatype **etype, struct datatype **filetype,
             char *representation);
int view_get_extent(struct file *file, struct datatype *datatype, MPI_Count *extent);
int view_get_byte_offset(struct file *file, MPI_Offset offset, MPI_Offset *byte);
/* The conversion functions are the large-count ones if `wide`. */
int representation_register(const char *name, void (*read)(void), void (*write)(void),
                            MPI_Datarep_extent_function *extent, void *state, bool wide);

int pointer_seek(struct file *file, MPI_Offset offset, int whence, bool shared);
int pointer_get(struct file *file, MPI_Offset *offset, bool shared);

enum io_access_flags {
    IO_READ = 0,
    IO_WRITE = 1,
    IO_AT = 2, /* without this or IO_SHARED, at the individual pointer */
    IO_SHARED = 4,
    IO_ALL = 8,
    IO_BEGIN = 16,
};
/* At most one of `status` and `request` is given. */
int io_access(int manner, struct file *file, MPI_Offset offset, const void *address, MPI_Count count,
              struct datatype *datatype, MPI_Status *status, struct request **request);
int io_end(int manner, struct file *file, MPI_Status *status);
