#include "core/io/read_write.h"

#include "base/resource_limit.h"
#include "core/comm/completed_request.h"
#include "core/datatype/external32.h"
#include "core/engine/library_engine.h"
#include "core/io/atomic_mode.h"
#include "core/io/background_access.h"
#include "core/io/background_collective.h"
#include "core/io/collective_write.h"
#include "core/io/datarep.h"
#include "core/io/file_pointer.h"
#include "core/io/file_view.h"
#include "core/io/independent_io.h"
#include "core/io/injected_error.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static int check_access(int flags, const struct file *file, MPI_Offset offset, MPI_Count bytes)
{
    if (flags & IO_WRITE && file->mode & MPI_MODE_RDONLY)
        return error_detail(MPI_ERR_READ_ONLY, "%.300s was not opened for writing", file->path);
    if (!(flags & IO_WRITE) && file->mode & MPI_MODE_WRONLY)
        return error_detail(MPI_ERR_ACCESS, "%.300s was not opened for reading", file->path);
    if (file->mode & MPI_MODE_SEQUENTIAL && !(flags & IO_SHARED_POINTER))
        return error_detail(MPI_ERR_UNSUPPORTED_OPERATION, "%.300s was opened for sequential access",
                            file->path);
    if (offset < 0)
        return error_detail(MPI_ERR_ARG, "offset is %lld, but must not be negative", (long long)offset);
    if (bytes && (!file->view.filetype->size || bytes % file->view.etype_bytes))
        return error_detail(MPI_ERR_TYPE,
                            "the buffer's %lld bytes are no whole number of etypes that the view shows",
                            (long long)bytes);
    if (flags & IO_SPLIT && file->split_flags)
        return error_detail(MPI_ERR_IO, "another split collective is under way");
    progress_check_events(library_progress);
    return comm_check_usable(file->comm);
}

static int transfer(int flags, struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length)
{
    MPI_Offset asked = *length;
    if (flags & IO_WRITE && flags & IO_COLLECTIVE && !file->is_atomic) {
        background_collective_await(file);
        return collective_write(file, position, bytes, asked);
    }
    int error = atomic_mode_lock(file, flags & IO_WRITE, position, asked);
    if (error)
        return error;
    error = flags & IO_WRITE ? independent_write(file, position, bytes, asked)
                             : independent_read(file, position, bytes, length);
    atomic_mode_unlock(file, position, asked);
    return error;
}

static bool aggregates_in_background(int flags, const struct file *file)
{
    return flags & IO_NONBLOCKING_COLLECTIVE && background_collective_suits(file);
}

/* For a rank that cannot do its part of an access. In a collective one the others wait for it, so it goes
 * through the steps that are left with no data. Returns `error`. */
static int skip_steps(int flags, struct file *file, int error, bool has_claimed)
{
    if (!(flags & IO_COLLECTIVE) && !aggregates_in_background(flags, file))
        return error;
    /* A step that fails would replace the explanation. */
    char reason[MPI_MAX_ERROR_STRING];
    snprintf(reason, sizeof reason, "%s", error_detail_take(error));
    MPI_Offset offset = 0, length = 0;
    bool must_claim = flags & IO_SHARED_POINTER && !has_claimed;
    if (flags & IO_NONBLOCKING_COLLECTIVE)
        background_collective_skip(file);
    else if (!must_claim || file_pointer_claim_in_order(file, 0, &offset) == MPI_SUCCESS)
        transfer(flags, file, 0, NULL, &length);
    return error_detail(error, "%s", reason);
}

static int skip_transfer(int flags, struct file *file, int error)
{
    return skip_steps(flags, file, error, true);
}

static int skip_access(int flags, struct file *file, int error)
{
    return skip_steps(flags, file, error, false);
}

int io_skip_write_all(struct file *file, int error)
{
    return skip_access(IO_WRITE | IO_COLLECTIVE, file, error);
}

int io_skip_iwrite_all(struct file *file, int error)
{
    return skip_access(IO_WRITE | IO_NONBLOCKING_COLLECTIVE, file, error);
}

int io_skip_write_ordered(struct file *file, int error)
{
    return skip_access(IO_WRITE | IO_SHARED_POINTER | IO_COLLECTIVE, file, error);
}

int io_skip_read_ordered(struct file *file, int error)
{
    return skip_access(IO_READ | IO_SHARED_POINTER | IO_COLLECTIVE, file, error);
}

/* How many bytes of the buffer's packed form a read of this length fills. */
static MPI_Count bytes_read(const struct file_view *view, const struct datatype *datatype, MPI_Offset length)
{
    MPI_Count each = 0;
    if (!view->representation)
        return length;
    if (view->representation->is_external32)
        return datatype_native_bytes(datatype, length);
    datarep_file_bytes(view, datatype, datatype->basic->size, &each);
    return each ? length / each * datatype->basic->size : 0;
}

/* Makes room for the buffer's form in the file, unless that is the buffer itself, and fills it for a write.
 * `bytes` is of the buffer's packed form, and `length` of the file. The caller frees `*converted`. */
static int prepare_conversion(int flags, const struct file_view *view, struct buffer buffer, MPI_Count bytes,
                              MPI_Offset length, char **converted)
{
    *converted = NULL;
    if (bytes <= 0 || (buffer.datatype->dense && !view->representation))
        return MPI_SUCCESS;
    MPI_Offset room = bytes > length ? bytes : length;
    // NOLINTNEXTLINE(*UnixAPI): the size is positive
    *converted = malloc((size_t)room);
    if (!*converted)
        return error_detail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes to convert the data: %s",
                            (long long)room, limit_explain(ENOMEM, LIMIT_MEMORY, (uint64_t)room).text);
    return flags & IO_WRITE ? datarep_convert(view, true, buffer, bytes, *converted) : MPI_SUCCESS;
}

/* `*bytes` and `*length` shrink if a read meets the end. */
static int convert_and_transfer(int flags, struct file *file, MPI_Offset position, struct buffer buffer,
                                MPI_Count *bytes, MPI_Offset *length)
{
    const struct file_view *view = &file->view;
    MPI_Offset asked = *length;
    char *converted;
    background_access_await(file);
    int error = prepare_conversion(flags, view, buffer, *bytes, asked, &converted);
    if (error)
        error = skip_transfer(flags, file, error);
    else
        error = transfer(flags, file, position, converted ? converted : buffer_start(&buffer), length);
    if (*length < asked)
        *bytes = bytes_read(view, buffer.datatype, *length);
    if (!error && converted && !(flags & IO_WRITE))
        error = datarep_convert(view, false, buffer, *bytes, converted);
    free(converted);
    return error;
}

static bool suits_background(int flags, struct file *file, MPI_Offset position, MPI_Offset length)
{
    if (!background_access_suits(file, flags & IO_WRITE, length))
        return false;
    if (flags & (IO_WRITE | IO_EXPLICIT_OFFSET | IO_SHARED_POINTER))
        return true;
    /* The individual pointer moves by what is read, which must be known before the call returns. */
    struct stat status;
    MPI_Offset last = position + length - file->view.etype_bytes;
    return fstat(file->descriptor, &status) == 0 &&
           view_locate(&file->view, last) <= status.st_size - file->view.etype_bytes;
}

static int start_in_background(int flags, struct file *file, MPI_Offset position, struct buffer buffer,
                               MPI_Count bytes, MPI_Offset length, struct request **request)
{
    char *converted;
    int error = prepare_conversion(flags, &file->view, buffer, bytes, length, &converted);
    if (error) {
        free(converted);
        return skip_transfer(flags, file, error);
    }
    struct independent_access access = {.writes = flags & IO_WRITE,
                                        .position = position,
                                        .bytes = converted ? converted : buffer_start(&buffer),
                                        .length = length};
    *request = aggregates_in_background(flags, file)
                   ? background_collective_start(file, &access, converted, buffer, bytes)
                   : background_access_start(file, &access, converted, buffer, bytes);
    return MPI_SUCCESS;
}

/* A collective write waits for the earlier ones later. A read also depends on those that lengthen the file.
 */
static int follow_earlier_writes(int flags, struct file *file, MPI_Offset position, MPI_Offset length)
{
    if (flags & IO_WRITE && flags & IO_COLLECTIVE)
        return MPI_SUCCESS;
    background_collective_precede(file, position, flags & IO_WRITE ? position + length : INT64_MAX);
    return flags & IO_WRITE ? background_collective_check_write(file, position, position + length)
                            : MPI_SUCCESS;
}

static void fill_status(MPI_Status *status, MPI_Count bytes)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status_set_bytes(status, bytes);
    status_set_cancelled(status, false);
}

int io_access(int flags, struct file *file, MPI_Offset offset, const void *address, MPI_Count count,
              struct datatype *datatype, MPI_Status *status, struct request **request)
{
    MPI_Count bytes = 0;  /* of the buffer's packed form */
    MPI_Count length = 0; /* in the file */
    MPI_Count etype_bytes = file->view.etype_bytes;
    int error = MPI_SUCCESS;
    if (__builtin_mul_overflow(count, datatype->size, &bytes))
        error = error_detail(MPI_ERR_COUNT, "count is %lld, which is more bytes than MPI_Count holds",
                             (long long)count);
    if (!error)
        error = datarep_file_bytes(&file->view, datatype, bytes, &length);
    if (!error)
        error = check_access(flags, file, offset, length);
    if (!error)
        error = file_injected_error(file->path);
    if (error)
        return skip_access(flags, file, error);

    bool uses_individual_pointer = !(flags & (IO_EXPLICIT_OFFSET | IO_SHARED_POINTER));
    if (uses_individual_pointer)
        offset = file->position;
    else if (flags & IO_SHARED_POINTER && flags & IO_COLLECTIVE)
        error = file_pointer_claim_in_order(file, length / etype_bytes, &offset);
    else if (flags & IO_SHARED_POINTER)
        error = file_pointer_change_shared(file, length / etype_bytes, true, &offset);
    if (error)
        return error;
    error = view_check_range(&file->view, offset, length);
    if (error)
        return skip_transfer(flags, file, error);

    struct buffer buffer = {.address = (void *)address, .count = count, .datatype = datatype};
    MPI_Offset position = offset * etype_bytes;
    bool is_aggregated = aggregates_in_background(flags, file);
    error = is_aggregated ? MPI_SUCCESS : follow_earlier_writes(flags, file, position, length);
    if (error)
        return error;
    bool is_in_background = is_aggregated || (request && suits_background(flags, file, position, length));
    error = is_in_background ? start_in_background(flags, file, position, buffer, bytes, length, request)
                             : convert_and_transfer(flags, file, position, buffer, &bytes, &length);
    if (error)
        return error;
    if (uses_individual_pointer)
        file->position += length / etype_bytes;
    if (flags & IO_SPLIT) {
        file->split_flags = flags;
        file->split_bytes = bytes;
    }
    fill_status(status, bytes);
    if (request && !is_in_background)
        *request = request_create_completed(NULL, MPI_SUCCESS, bytes);
    return MPI_SUCCESS;
}

int io_end_split(int flags, struct file *file, MPI_Status *status)
{
    if (file->split_flags != (flags | IO_SPLIT))
        return error_detail(MPI_ERR_IO, "the matching split collective has not begun");
    file->split_flags = 0;
    fill_status(status, file->split_bytes);
    return MPI_SUCCESS;
}
