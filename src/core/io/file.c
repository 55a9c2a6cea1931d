#include "core/io/file.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "core/coll/coll.h"
#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/io/atomic_mode.h"
#include "core/io/background_access.h"
#include "core/io/background_collective.h"
#include "core/io/injected_error.h"
#include "core/io/lustre.h"
#include "core/io/mapped_write.h"
#include "core/io/nfs.h"
#include "core/rma/collective_error.h"
#include "core/rma/window_create.h"
#include "core/rma/window_free.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int file_error_class(int number)
{
    static const int classes[] = {
        [ENOENT] = MPI_ERR_NO_SUCH_FILE, [EACCES] = MPI_ERR_ACCESS,         [EPERM] = MPI_ERR_ACCESS,
        [EEXIST] = MPI_ERR_FILE_EXISTS,  [ENOSPC] = MPI_ERR_NO_SPACE,       [EDQUOT] = MPI_ERR_QUOTA,
        [EROFS] = MPI_ERR_READ_ONLY,     [ENAMETOOLONG] = MPI_ERR_BAD_FILE, [EISDIR] = MPI_ERR_BAD_FILE,
        [ENOTDIR] = MPI_ERR_BAD_FILE,    [ELOOP] = MPI_ERR_BAD_FILE,        [EBUSY] = MPI_ERR_FILE_IN_USE,
        [ETXTBSY] = MPI_ERR_FILE_IN_USE, [ENOMEM] = MPI_ERR_NO_MEM};
    return (size_t)number < array_length(classes) && classes[number] ? classes[number] : MPI_ERR_IO;
}

int file_explain_growth(int number, const char *path, MPI_Offset size)
{
    return error_detail(
        file_error_class(number), "%.300s: %s", path,
        limit_explain(number, size ? LIMIT_FILE_SIZE : LIMIT_DESCRIPTOR, (uint64_t)size).text);
}

int file_explain(int number, const char *path)
{
    return file_explain_growth(number, path, 0);
}

void file_await_turn(pthread_mutex_t *turn)
{
    struct global_lock_saved_state pause = global_lock_suspend();
    pthread_mutex_lock(turn);
    global_lock_resume(pause);
}

int file_share_error(struct file *file, int error)
{
    return collective_error_share(file->comm, error, NULL);
}

int file_share_error_and_flags(struct file *file, int error, int *flags)
{
    char reason[MPI_MAX_ERROR_STRING];
    snprintf(reason, sizeof reason, "%s", error ? error_detail_take(error) : "");
    background_collective_await(file);
    int bits[2] = {*flags, error};
    int exchange_error = coll_scope_allreduce(MPI_IN_PLACE, bits, 2, MPI_INT, MPI_BOR, file->comm,
                                              COLL_LOCAL_GROUP, &coll_blocking);
    *flags = bits[0];
    if (error)
        error_detail_set(error, "%s", reason);
    if (exchange_error)
        return error ? error : exchange_error;
    return bits[1] ? file_share_error(file, error) : MPI_SUCCESS;
}

/* Programs written for ROMIO may name the kind of file system first. */
static const char *strip_prefix(const char *name)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "lustre:", "gpfs:"};
    for (size_t i = 0; i < array_length(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return name;
}

static int check_mode(struct comm *comm, int mode, bool *all_have_error)
{
    int access = mode & (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR);
    /* A bit that is set at one rank and clear at another ends up set in both. */
    int bits[2] = {mode, ~mode};
    int error =
        coll_scope_allreduce(MPI_IN_PLACE, bits, 2, MPI_INT, MPI_BOR, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error)
        return error;
    if (bits[0] & bits[1])
        error = error_detail(MPI_ERR_NOT_SAME, "amode differs among the ranks");
    else if (__builtin_popcount((unsigned)access) != 1 ||
             (access == MPI_MODE_RDONLY && mode & (MPI_MODE_CREATE | MPI_MODE_EXCL)) ||
             (access == MPI_MODE_RDWR && mode & MPI_MODE_SEQUENTIAL))
        error = error_detail(MPI_ERR_AMODE, "amode is %d, which is no valid combination of modes", mode);
    *all_have_error = error != MPI_SUCCESS;
    return error;
}

static bool create_striped(const struct file *file)
{
    const struct file_hints *hints = &file->hints;
    return (hints->striping_factor || hints->striping_unit) &&
           lustre_create_striped(file->path, hints->striping_factor, hints->striping_unit);
}

static int open_here(struct file *file)
{
    int error = file_injected_error(file->path);
    if (error)
        return error;
    int flags = O_RDWR;
    if (file->mode & MPI_MODE_RDONLY)
        flags = O_RDONLY;
    else if (file->mode & MPI_MODE_WRONLY)
        flags = O_WRONLY;
    nfs_refresh_name(file->path);
    if (file->comm->rank == 0 && file->mode & MPI_MODE_CREATE && !create_striped(file))
        flags |= file->mode & MPI_MODE_EXCL ? O_CREAT | O_EXCL : O_CREAT;
    file->descriptor = open(file->path, flags | O_CLOEXEC, 0666);
    if (file->descriptor < 0)
        return file_explain(errno, file->path);
    struct stat status;
    if (fstat(file->descriptor, &status) == 0 && S_ISDIR(status.st_mode))
        return file_explain(EISDIR, file->path);
    file->is_on_nfs = nfs_holds(file->descriptor);
    file->is_local = mapped_write_suits(file->descriptor);
    /* A file that is only read may be cached until MPI_File_sync. */
    int number = file->is_on_nfs && !(file->mode & MPI_MODE_RDONLY) ? nfs_bypass_cache(file->descriptor) : 0;
    return number ? file_explain(number, file->path) : MPI_SUCCESS;
}

/* Rank 0 creates the file before the others look for it. */
static int open_everywhere(struct file *file, bool *all_have_error)
{
    struct comm *comm = file->comm;
    int error = collective_error_share(comm, comm->rank == 0 ? open_here(file) : MPI_SUCCESS, all_have_error);
    if (error)
        return error;
    return collective_error_share(comm, comm->rank == 0 ? MPI_SUCCESS : open_here(file), all_have_error);
}

static void destroy(struct file *file)
{
    background_access_detach(file);
    background_collective_detach(file);
    if (file->counter)
        window_destroy(file->counter);
    if (file->descriptor >= 0)
        close(file->descriptor);
    comm_abandon(file->comm);
    comm_release(file->comm);
    datatype_release(file->view.etype);
    datatype_release(file->view.filetype);
    datatype_release(file->view.layout);
    errhandler_release(file->errors.handler);
    object_destroy(&file->object);
    free(file->path);
    free(file);
}

static int start_pointers(struct file *file, bool *all_have_error)
{
    struct comm *comm = file->comm;
    MPI_Offset *counter = NULL;
    struct window_arguments arguments = {
        .flavor = MPI_WIN_FLAVOR_ALLOCATE, .size = comm->rank ? 0 : sizeof *counter, .unit = 1};
    int error = window_create_on(comm, &arguments, (void *)&counter, &file->counter, all_have_error);
    if (error)
        return error;
    if (file->mode & MPI_MODE_APPEND)
        error = file_get_size(file, &file->position);
    if (comm->rank == 0)
        *counter = file->position;
    file->has_moved_shared_pointer = file->position != 0;
    return collective_error_share(comm, error, all_have_error);
}

int file_open(struct comm *comm, const char *name, int mode, struct info *info, struct file **result)
{
    struct datatype *byte = datatype_predefined(MPI_BYTE);
    struct file *file = memory_allocate(sizeof *file);
    *file = (struct file){.comm = comm_retain(constructor_duplicate_internal(comm)),
                          .descriptor = -1,
                          .mode = mode,
                          .path = memory_copy_string(strip_prefix(name)),
                          .view = {.etype = byte, .filetype = byte, .layout = byte, .etype_bytes = 1},
                          .window_lock_turn = PTHREAD_MUTEX_INITIALIZER,
                          .shared_pointer_turn = PTHREAD_MUTEX_INITIALIZER,
                          .hints = file_hints_at_open(info)};
    object_create(&file->object, OBJECT_FILE);
    file->errors.handler = errhandler_retain(errhandler_file_default.handler);
    struct construction construction;
    bool all_have_error = false;
    construction_begin(&construction, comm, file->comm->id);
    int error = check_mode(file->comm, mode, &all_have_error);
    if (!error)
        error = open_everywhere(file, &all_have_error);
    if (!error)
        error = start_pointers(file, &all_have_error);
    error = window_end_construction(&construction, comm, error, all_have_error);
    if (error) {
        destroy(file);
        return error;
    }
    /* The working folder may change before the file is to be deleted. */
    char *path = mode & MPI_MODE_DELETE_ON_CLOSE && file->path[0] != '/' ? realpath(file->path, NULL) : NULL;
    if (path) {
        free(file->path);
        file->path = path;
    }
    *result = file;
    return MPI_SUCCESS;
}

static int take_unreported_error(struct file *file)
{
    int number = file->unreported_number;
    file->unreported_number = 0;
    return number ? file_explain(number, file->path) : MPI_SUCCESS;
}

/* A file is closed whoever has failed, so errors of communication do not count. An error of close means that
 * data may be lost. Every rank then returns it and keeps its handle, which a second call frees. */
int file_close(struct file *file)
{
    background_collective_await(file);
    bool all_have_error = false;
    int own_error =
        file->descriptor < 0 || close(file->descriptor) == 0 ? MPI_SUCCESS : file_explain(errno, file->path);
    if (!own_error)
        own_error = take_unreported_error(file);
    if (file->descriptor >= 0 && !own_error)
        own_error = file_injected_error(file->path);
    file->descriptor = -1;
    int error = collective_error_share(file->comm, own_error, &all_have_error);
    if (own_error || all_have_error)
        return error;
    if (file->mode & MPI_MODE_DELETE_ON_CLOSE && (file->comm->rank == 0 || comm_check_whole(file->comm)))
        unlink(file->path);
    window_free(file->counter);
    file->counter = NULL;
    destroy(file);
    return MPI_SUCCESS;
}

int file_delete(const char *name)
{
    int error = file_injected_error(name);
    if (error)
        return error;
    nfs_refresh_name(strip_prefix(name));
    return unlink(strip_prefix(name)) == 0 ? MPI_SUCCESS : file_explain(errno, name);
}

int file_get_size(struct file *file, MPI_Offset *size)
{
    background_collective_precede(file, 0, INT64_MAX);
    background_access_await(file);
    int error = file_injected_error(file->path);
    if (error)
        return error;
    if (file->is_on_nfs) {
        int number = nfs_get_size(file->descriptor, size);
        return number ? file_explain(number, file->path) : MPI_SUCCESS;
    }
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return file_explain(errno, file->path);
    *size = status.st_size;
    return MPI_SUCCESS;
}

static int check_same(struct file *file, const char *name, MPI_Offset value)
{
    MPI_Offset bits[2] = {value, ~value};
    int error = coll_scope_allreduce(MPI_IN_PLACE, bits, 2, MPI_INT64_T, MPI_BOR, file->comm,
                                     COLL_LOCAL_GROUP, &coll_blocking);
    return error || !(bits[0] & bits[1]) ? error
                                         : error_detail(MPI_ERR_NOT_SAME, "%s differs among the ranks", name);
}

static int check_resize(const struct file *file, MPI_Offset size)
{
    if (size < 0)
        return error_detail(MPI_ERR_ARG, "size is %lld, but must not be negative", (long long)size);
    if (file->mode & (MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL))
        return error_detail(file->mode & MPI_MODE_RDONLY ? MPI_ERR_READ_ONLY : MPI_ERR_UNSUPPORTED_OPERATION,
                            "%.300s was opened in a mode that does not allow this", file->path);
    return file_injected_error(file->path);
}

int file_resize(struct file *file, MPI_Offset size, bool only_grow)
{
    background_collective_await(file);
    int error = file_share_error(file, check_resize(file, size));
    if (!error)
        error = check_same(file, "size", size);
    if (error)
        return error;
    int number = 0;
    if (file->comm->rank == 0 && only_grow)
        number = size ? posix_fallocate(file->descriptor, 0, size) : 0;
    else if (file->comm->rank == 0 && ftruncate(file->descriptor, size) != 0)
        number = errno;
    return file_share_error(file, number ? file_explain_growth(number, file->path, size) : MPI_SUCCESS);
}

int file_get_mode(struct file *file, int *mode)
{
    *mode = file->mode;
    return MPI_SUCCESS;
}

int file_set_info(struct file *file, struct info *info)
{
    background_collective_await(file);
    file_hints_update(&file->hints, info);
    return MPI_SUCCESS;
}

int file_get_info(struct file *file, struct info **info)
{
    *info = file_hints_describe(&file->hints, file->comm->size);
    info_put(*info, "filename", file->path);
    return MPI_SUCCESS;
}

int file_set_atomicity(struct file *file, int flag)
{
    background_collective_await(file);
    int error = check_same(file, "flag", flag != 0);
    if (!error && flag && file->locks == FILE_LOCKS_UNKNOWN)
        error = atomic_mode_choose_locks(file);
    if (!error)
        file->is_atomic = flag;
    return error;
}

int file_get_atomicity(struct file *file, int *flag)
{
    *flag = file->is_atomic;
    return MPI_SUCCESS;
}

int file_sync(struct file *file)
{
    background_collective_await(file);
    if (file->split_flags)
        return file_share_error(file, error_detail(MPI_ERR_IO, "a split collective is under way"));
    bool is_synced = file->mode & MPI_MODE_RDONLY || fdatasync(file->descriptor) == 0 || errno == EINVAL;
    int error = is_synced ? take_unreported_error(file) : file_explain(errno, file->path);
    error = file_share_error(file, error ? error : file_injected_error(file->path));
    if (file->is_on_nfs)
        nfs_invalidate_cache(file->descriptor);
    return error;
}
