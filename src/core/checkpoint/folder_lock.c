#include "core/checkpoint/folder_lock.h"

#include "core/checkpoint/folder.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/error_detail.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#define LOCK_NAME "lock"

/* Each job has a read lock on a byte of its own, and looks for locks on the others. One exclusive lock would
 * not do, since a file server keeps that of a lost host for minutes, and would refuse the next attempt. */
static off_t own_byte(void)
{
    uint64_t first_attempt = launch_info->job - launch_info->restart_count;
    return 1 + (off_t)(first_attempt % (INT32_MAX - 2)); /* NFS may have 32-bit offsets */
}

/* A length of 0 reaches to the end. */
static bool is_locked(int descriptor, off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(descriptor, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

int folder_lock_take(void)
{
    struct folder_path path;
    snprintf(path.text, sizeof path.text, "%.*s/" LOCK_NAME, PATH_MAX, folder_root());
    int descriptor = open(path.text, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return MPI_SUCCESS;
    off_t own = own_byte();
    fcntl(descriptor, F_SETLK,
          &(struct flock){.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = own, .l_len = 1});
    /* The descriptor stays open, since the lock would go with it. */
    if (!is_locked(descriptor, 0, own) && !is_locked(descriptor, own + 1, 0))
        return MPI_SUCCESS;
    close(descriptor);
    return error_detail(MPI_ERR_FILE_IN_USE,
                        "another job is using the checkpoint folder %.200s; give each job its own, or remove "
                        "the file '" LOCK_NAME "' there if that job's host has crashed",
                        folder_root());
}
