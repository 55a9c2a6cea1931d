#include "core/io/file_pointer.h"

#include "core/coll/coll.h"
#include "core/io/background_collective.h"
#include "core/io/file_view.h"
#include "core/op/op.h"
#include "core/rma/passive_target.h"
#include "core/rma/put_get_accumulate.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

static int change_in_window(struct file *file, MPI_Offset value, bool adds, MPI_Offset *former)
{
    struct datatype *type = datatype_predefined(MPI_INT64_T);
    int error = rma_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, file->counter);
    if (error)
        return error;
    error = rma_accumulate_in_general(RMA_BUFFER(&value, 1, type), RMA_BUFFER(former, 1, type),
                                      RMA_TARGET(0, 0, 1, type), op_predefined(adds ? MPI_SUM : MPI_REPLACE),
                                      file->counter, NULL);
    int late_error = rma_unlock(0, file->counter);
    return error ? error : late_error;
}

int file_pointer_change_shared(struct file *file, MPI_Offset value, bool adds, MPI_Offset *former)
{
    file_await_turn(&file->shared_pointer_turn);
    file->has_moved_shared_pointer |= value != 0;
    int error = change_in_window(file, value, adds, former);
    pthread_mutex_unlock(&file->shared_pointer_turn);
    return error;
}

/* Rank 0 has the pointer. Once it knows the total, all ranks have come, and it moves the pointer. The former
 * value, or its error, then goes along with the scan. */
int file_pointer_claim_in_order(struct file *file, MPI_Offset etypes, MPI_Offset *offset)
{
    struct comm *comm = file->comm;
    struct datatype *type = datatype_predefined(MPI_INT64_T);
    struct op *sum = op_predefined(MPI_SUM);
    MPI_Offset total = 0, start = 0;
    background_collective_await(file);
    int error = coll_reduce(&etypes, &total, 1, type, sum, 0, comm, &coll_blocking);
    if (!error && comm->rank == 0)
        error = file_pointer_change_shared(file, total, true, &start);
    char reason[MPI_MAX_ERROR_STRING];
    if (error)
        snprintf(reason, sizeof reason, "%s", error_detail_take(error));
    enum { END, ERROR_OF_RANK_0, VALUES };
    MPI_Offset own[VALUES] = {[END] = (MPI_Offset)((uint64_t)start + (uint64_t)etypes),
                              [ERROR_OF_RANK_0] = comm->rank == 0 ? error : MPI_SUCCESS};
    MPI_Offset sums[VALUES] = {0};
    int scan_error = coll_scan(own, sums, VALUES, type, sum, comm, &coll_blocking);
    if (error)
        return error_detail(error, "%s", reason);
    if (scan_error)
        return scan_error;
    if (sums[ERROR_OF_RANK_0])
        return error_detail((int)sums[ERROR_OF_RANK_0], "rank 0 could not move the shared file pointer");
    *offset = (MPI_Offset)((uint64_t)sums[END] - (uint64_t)etypes);
    return MPI_SUCCESS;
}

int file_pointer_get(struct file *file, MPI_Offset *offset, bool shared)
{
    *offset = file->position;
    return shared ? file_pointer_change_shared(file, 0, true, offset) : MPI_SUCCESS;
}

/* The first etype that lies at or beyond the end of the file. */
static int find_end(struct file *file, MPI_Offset *end)
{
    MPI_Offset size = 0;
    int error = file_get_size(file, &size);
    MPI_Offset low = 0;
    MPI_Offset high = file->view.filetype->size ? size / file->view.etype_bytes + 1 : 0;
    while (low < high) {
        MPI_Offset middle = low + (high - low) / 2;
        if (view_check_range(&file->view, middle, file->view.etype_bytes) != MPI_SUCCESS ||
            view_locate(&file->view, middle * file->view.etype_bytes) >= size)
            high = middle;
        else
            low = middle + 1;
    }
    *end = low;
    return error;
}

static int seek(struct file *file, MPI_Offset offset, int whence, bool shared)
{
    MPI_Offset origin = 0, position;
    int error = MPI_SUCCESS;
    if (whence == MPI_SEEK_CUR)
        error = file_pointer_get(file, &origin, shared);
    else if (whence == MPI_SEEK_END)
        error = find_end(file, &origin);
    else if (whence != MPI_SEEK_SET)
        error = error_detail(MPI_ERR_ARG, "whence is %d, which is no MPI_SEEK_ constant", whence);
    if (error)
        return error;
    if (__builtin_add_overflow(origin, offset, &position) || position < 0)
        return error_detail(MPI_ERR_ARG, "offset is %lld, which leads %s", (long long)offset,
                            offset < 0 ? "before the view" : "beyond the greatest MPI_Offset");
    if (shared)
        return file_pointer_change_shared(file, position, false, &origin);
    file->position = position;
    return MPI_SUCCESS;
}

int file_pointer_seek(struct file *file, MPI_Offset offset, int whence, bool shared)
{
    if (file->mode & MPI_MODE_SEQUENTIAL)
        return error_detail(MPI_ERR_UNSUPPORTED_OPERATION, "%.300s was opened for sequential access",
                            file->path);
    if (!shared)
        return seek(file, offset, whence, false);
    background_collective_await(file);
    int error = coll_barrier(file->comm, &coll_blocking);
    return error ? error
                 : file_share_error(file, file->comm->rank ? MPI_SUCCESS : seek(file, offset, whence, true));
}
