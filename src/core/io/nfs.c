#include "core/io/nfs.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

bool nfs_holds(int descriptor)
{
    struct statfs file_system;
    return fstatfs(descriptor, &file_system) == 0 && file_system.f_type == NFS_SUPER_MAGIC;
}

/* Unlike on a disk, direct I/O on NFS needs no alignment. */
int nfs_bypass_cache(int descriptor)
{
    return fcntl(descriptor, F_SETFL, O_DIRECT) == 0 ? 0 : errno;
}

static int fetch_attributes(int folder, const char *path, struct statx *status)
{
    int flags = AT_STATX_FORCE_SYNC | AT_EMPTY_PATH;
    return statx(folder, path, flags, STATX_SIZE | STATX_MTIME, status) == 0 ? 0 : errno;
}

void nfs_invalidate_cache(int descriptor)
{
    struct statx status;
    fetch_attributes(descriptor, "", &status);
    /* Version 3 knows a change only by the file's times, which two writes may share. */
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

int nfs_get_size(int descriptor, int64_t *size)
{
    struct statx status;
    int error = fetch_attributes(descriptor, "", &status);
    if (!error)
        *size = (int64_t)status.stx_size;
    return error;
}

/* A client trusts the names that it has cached for as long as it knows of no change to their folder. */
void nfs_refresh_name(const char *path)
{
    char *copy = memory_copy_string(path);
    const char *folder = dirname(copy);
    struct statx status;
    /* The folder may be new too. */
    if (fetch_attributes(AT_FDCWD, folder, &status) == ENOENT && strlen(folder) < strlen(path))
        nfs_refresh_name(folder);
    free(copy);
}
