/* The standard's reads and writes, in all their manners. */
#include "base/resource_limit.h"
#include "core/coll/coll.h"
#include "core/engine/library_engine.h"
#include "core/io/file.h"
#include "core/op/op.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <fcntl.h>

static int check_access(int manner, const struct file *file, MPI_Offset offset, MPI_Count bytes)
{
    if (file->mode & (manner & IO_WRITE ? MPI_MODE_RDONLY : MPI_MODE_WRONLY))
        return error_detail(manner & IO_WRITE ? MPI_ERR_READ_ONLY : MPI_ERR_ACCESS,
                            "%.300s was not opened for %s", file->path,
                            manner & IO_WRITE ? "writing" : "reading");
    if (file->mode & MPI_MODE_SEQUENTIAL && !(manner & IO_SHARED))
        return error_detail(MPI_ERR_UNSUPPORTED_OPERATION, "%.300s was opened for sequential access",
                            file->path);
    if (offset < 0)
        return error_detail(MPI_ERR_ARG, "offset is %lld, but must not be negative", (long long)offset);
    if (bytes && (!file->view.filetype->size || bytes % file->view.etype_bytes))
        return error_detail(MPI_ERR_TYPE,
                            "the buffer's %lld bytes are no whole number of etypes that the view shows",
                            (long long)bytes);
    if (manner & IO_BEGIN && file->split_manner)
        return error_detail(MPI_ERR_IO, "another split collective is under way");
    progress_check_events(library_progress);
    return comm_check_usable(file->comm);
}

/* The ranks get consecutive places, in their order. */
static int claim_in_order(struct file *file, MPI_Offset etypes, MPI_Offset *offset)
{
    struct comm *comm = file->comm;
    MPI_Offset end = 0, start = 0;
    int error = coll_scan(&etypes, &end, 1, datatype_predefined(MPI_INT64_T), op_predefined(MPI_SUM), comm,
                          &coll_blocking);
    if (!error && comm->rank == comm->size - 1)
        error = pointer_change_shared(file, end, true, &start);
    error = file_share_error(file, error);
    if (!error)
        error =
            coll_scope_bcast(&start, sizeof start, comm->size - 1, comm, COLL_LOCAL_GROUP, &coll_blocking);
    *offset = start + end - etypes;
    return error;
}

/* The kernel drops the lock if its holder dies. */
static int lock(const struct file *file, short type, MPI_Offset position, MPI_Offset length)
{
    if (!file->is_atomic || !length)
        return MPI_SUCCESS;
    struct flock range = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = view_locate(&file->view, position)};
    range.l_len = file->view.layout->dense ? length : 0;
    struct global_lock_pause pause = global_lock_suspend();
    int number = EINTR;
    while (number == EINTR)
        number = fcntl(file->descriptor, F_OFD_SETLKW, &range) == 0 ? 0 : errno;
    global_lock_resume(pause);
    return number ? file_explain(number, file->path) : MPI_SUCCESS;
}

static int move(int manner, struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length)
{
    MPI_Offset asked = *length;
    if (manner & IO_WRITE && manner & IO_ALL && !file->is_atomic)
        return collective_write(file, position, bytes, asked);
    int error = lock(file, manner & IO_WRITE ? F_WRLCK : F_RDLCK, position, asked);
    if (error)
        return error;
    error = manner & IO_WRITE ? independent_write(file, position, bytes, asked)
                              : independent_read(file, position, bytes, length);
    lock(file, F_UNLCK, position, asked);
    return error;
}

/* For a rank that cannot do its part of an access. In a collective one the others wait for it. */
static int sit_out(int manner, struct file *file, int error)
{
    if (manner & IO_ALL)
        move(manner, file, 0, NULL, &(MPI_Offset){0});
    return error;
}

/* How many bytes of the buffer's packed form a read of this length fills. */
static MPI_Count bytes_read(const struct view *view, const struct datatype *datatype, MPI_Offset length)
{
    MPI_Count each = 0;
    if (!view->representation)
        return length;
    if (view->representation->is_external32)
        return datatype_native_bytes(datatype, length);
    view_measure(view, datatype, datatype->basic->size, &each);
    return each ? length / each * datatype->basic->size : 0;
}

/* `*bytes` is of the buffer's packed form, and `*length` of the file; both shrink if a read meets the end. */
static int convert_and_move(int manner, struct file *file, MPI_Offset position, struct buffer buffer,
                            MPI_Count *bytes, MPI_Offset *length)
{
    const struct view *view = &file->view;
    if (*bytes <= 0 || (buffer.datatype->dense && !view->representation)) {
        int error = move(manner, file, position, buffer_start(&buffer), length);
        *bytes = *length;
        return error;
    }
    MPI_Offset asked = *length, room = *bytes > asked ? *bytes : asked;
    // NOLINTNEXTLINE(*UnixAPI): the size is positive
    char *converted = malloc((size_t)room);
    int error = converted
                    ? MPI_SUCCESS
                    : error_detail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes to convert the data: %s",
                                   (long long)room, limit_explain(ENOMEM, LIMIT_MEMORY, (uint64_t)room).text);
    if (!error && manner & IO_WRITE)
        error = view_convert(view, true, buffer, *bytes, converted);
    error = error ? sit_out(manner, file, error) : move(manner, file, position, converted, length);
    if (*length < asked)
        *bytes = bytes_read(view, buffer.datatype, *length);
    if (!error && !(manner & IO_WRITE))
        error = view_convert(view, false, buffer, *bytes, converted);
    free(converted);
    return error;
}

static void fill_status(MPI_Status *status, MPI_Count bytes)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status_set_bytes(status, bytes);
    status_set_cancelled(status, false);
}

int io_access(int manner, struct file *file, MPI_Offset offset, const void *address, MPI_Count count,
              struct datatype *datatype, MPI_Status *status, struct request **request)
{
    MPI_Count bytes, length = 0, unit = file->view.etype_bytes;
    if (__builtin_mul_overflow(count, datatype->size, &bytes))
        return error_detail(MPI_ERR_COUNT, "count is %lld, which is more bytes than MPI_Count holds",
                            (long long)count);
    int error = view_measure(&file->view, datatype, bytes, &length);
    if (!error)
        error = check_access(manner, file, offset, length);
    if (!error && manner & IO_SHARED)
        error = manner & IO_ALL ? claim_in_order(file, length / unit, &offset)
                                : pointer_change_shared(file, length / unit, true, &offset);
    if (error)
        return error;
    bool is_individual = !(manner & (IO_AT | IO_SHARED));
    offset = is_individual ? file->position : offset;
    error = view_check_range(&file->view, offset, length);
    if (error)
        return sit_out(manner, file, error);
    error = convert_and_move(manner, file, offset * unit, (struct buffer){(void *)address, count, datatype},
                             &bytes, &length);
    if (error)
        return error;
    file->position += is_individual ? length / unit : 0;
    if (manner & IO_BEGIN) {
        file->split_manner = manner;
        file->split_bytes = bytes;
    }
    fill_status(status, bytes);
    if (request)
        *request = request_create_completed(NULL, MPI_SUCCESS, bytes);
    return MPI_SUCCESS;
}

int io_end(int manner, struct file *file, MPI_Status *status)
{
    if (file->split_manner != (manner | IO_BEGIN))
        return error_detail(MPI_ERR_IO, "the matching split collective has not begun");
    file->split_manner = 0;
    fill_status(status, file->split_bytes);
    return MPI_SUCCESS;
}
