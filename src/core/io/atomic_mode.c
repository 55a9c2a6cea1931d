#include "core/io/atomic_mode.h"

#include "core/coll/coll.h"
#include "core/io/file_view.h"
#include "core/rma/passive_target.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <fcntl.h>

/* Returns 0 or an errno value. It may wait for the file system's server. */
static int call_fcntl(const struct file *file, int command, struct flock *range)
{
    struct global_lock_saved_state pause = global_lock_suspend();
    int number = EINTR;
    while (number == EINTR)
        number = fcntl(file->descriptor, command, range) == 0 ? 0 : errno;
    global_lock_resume(pause);
    return number;
}

/* A byte that no file has. */
static struct flock probed_range(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = INT64_MAX - 1, .l_len = 1};
}

/* Mount options such as nolock and localflock make a lock succeed, and yet hide it from other hosts. So rank
 * 0 takes one, and the others look for it. */
int atomic_mode_choose_locks(struct file *file)
{
    struct comm *comm = file->comm;
    struct flock range = probed_range(file->mode & MPI_MODE_RDONLY ? F_RDLCK : F_WRLCK);
    bool is_holder = comm->rank == 0 && call_fcntl(file, F_OFD_SETLK, &range) == 0;
    int error = coll_barrier(comm, &coll_blocking);
    range = probed_range(F_WRLCK);
    int sees_lock = is_holder || (comm->rank != 0 && call_fcntl(file, F_OFD_GETLK, &range) == 0 &&
                                  range.l_type != F_UNLCK);
    if (!error)
        error = coll_scope_allreduce(MPI_IN_PLACE, &sees_lock, 1, MPI_INT, MPI_MIN, comm, COLL_LOCAL_GROUP,
                                     &coll_blocking);
    range = probed_range(F_UNLCK);
    if (is_holder)
        call_fcntl(file, F_OFD_SETLK, &range);
    if (!error)
        file->locks = sees_lock ? FILE_LOCKS_OF_FILE_SYSTEM : FILE_LOCKS_OF_WINDOW;
    return error;
}

/* The kernel drops the lock if its holder dies. */
static int lock_range(const struct file *file, short type, MPI_Offset position, MPI_Offset length)
{
    struct flock range = {.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = view_locate(&file->view, position),
                          .l_len = file->view.layout->dense ? length : 0};
    int number = call_fcntl(file, F_OFD_SETLKW, &range);
    return number ? file_explain(number, file->path) : MPI_SUCCESS;
}

/* Not rank 0, which another thread may lock meanwhile for the shared pointer. */
static int lock_target(const struct file *file)
{
    return file->comm->size - 1;
}

static int lock_window(struct file *file, int type)
{
    file_await_turn(&file->window_lock_turn);
    int error = file->comm->size > 1 ? rma_lock(type, lock_target(file), 0, file->counter) : MPI_SUCCESS;
    if (error)
        pthread_mutex_unlock(&file->window_lock_turn);
    return error;
}

static void unlock_window(struct file *file)
{
    if (file->comm->size > 1)
        rma_unlock(lock_target(file), file->counter);
    pthread_mutex_unlock(&file->window_lock_turn);
}

int atomic_mode_lock(struct file *file, bool writes, MPI_Offset position, MPI_Offset length)
{
    if (!file->is_atomic || !length)
        return MPI_SUCCESS;
    if (file->locks == FILE_LOCKS_OF_FILE_SYSTEM)
        return lock_range(file, writes ? F_WRLCK : F_RDLCK, position, length);
    return lock_window(file, writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED);
}

void atomic_mode_unlock(struct file *file, MPI_Offset position, MPI_Offset length)
{
    if (!file->is_atomic || !length)
        return;
    if (file->locks == FILE_LOCKS_OF_FILE_SYSTEM)
        lock_range(file, F_UNLCK, position, length);
    else
        unlock_window(file);
}
