/* What a window says of itself, the memory that is attached to it, and its freeing. */
#include "core/rma/window.h"

#include "core/coll/coll.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress_thread.h"
#include "core/rma/origin.h"
#include "core/rma/segment.h"
#include "core/rma/segment_lock.h"
#include "core/rma/target.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

struct window *window_table;

static const int keys[] = {MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR,
                           MPI_WIN_MODEL};

static struct attribute_value *find_predefined(struct object *object, int key)
{
    for (size_t i = 0; i < array_length(keys); i++)
        if (keys[i] == key)
            return &((struct window *)object)->predefined[i];
    return NULL;
}

void window_register_attributes(void)
{
    attribute_register_holder(
        OBJECT_WINDOW, (struct attribute_holder){offsetof(struct window, attributes), find_predefined});
}

void window_describe(struct window *window, struct info *info)
{
    static const char *const hints[][2] = {{"no_locks", "false"},
                                           {"accumulate_ordering", "rar,raw,war,waw"},
                                           {"accumulate_ops", "same_op_no_op"},
                                           {"same_size", "false"},
                                           {"same_disp_unit", "false"},
                                           {"mpi_accumulate_granularity", "0"},
                                           {"alloc_shared_noncontig", "false"}};
    const struct member_state *own = &window->members[window->comm->rank];
    window->predefined[0] = (struct attribute_value){ATTRIBUTE_POINTER, .pointer = own->base};
    window->predefined[1] = (struct attribute_value){ATTRIBUTE_ADDRESS, .address = own->size};
    window->predefined[2] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = (int)own->unit};
    window->predefined[3] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = window->flavor};
    window->predefined[4] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = MPI_WIN_UNIFIED};
    window->hints = info_new();
    for (size_t i = 0; i < array_length(hints); i++)
        info_put(window->hints, hints[i][0], hints[i][1]);
    window_set_info(window, info);
    info_put(window->hints, "mpi_memory_alloc_kinds", "mpi,system");
}

int window_set_info(struct window *window, struct info *info)
{
    info_update(window->hints, info);
    return MPI_SUCCESS;
}

int window_get_name(struct window *window, char *name, int *length)
{
    if (window)
        return comm_get_name(window->comm, name, length);
    *length = snprintf(name, MPI_MAX_OBJECT_NAME, "MPI_WIN_NULL");
    return MPI_SUCCESS;
}

int window_get_info(struct window *window, struct info **info)
{
    *info = info_copy(window->hints);
    return MPI_SUCCESS;
}

void window_destroy(struct window *window)
{
    HASH_DEL(window_table, window);
    origin_detach_requests(window);
    progress_stop_timer(library_progress, &window->lock.timer);
    if (window->holds_progress_thread)
        progress_thread_release(library_progress);
    segment_destroy(window);
    attachments_clear(&window->attachments);
    comm_release(window->comm);
    errhandler_release(window->errors.handler);
    info_destroy(window->hints);
    object_destroy(&window->object);
    free(window->allocation);
    free(window->members);
    free(window);
}

static void abandon_locks(struct window *window)
{
    for (int rank = 0; window->lock_count && rank < window->comm->size; rank++) {
        const struct member_state *member = &window->members[rank];
        if (!member->lock || member->is_unchecked)
            continue;
        if (window->segment)
            segment_abandon_lock(window, rank, member->lock);
        else
            origin_signal(window, rank, PACKET_ABANDON_LOCK, 0);
    }
}

/* The barrier has failed, so others may go on using the window. What they ask of this process from now on is
 * refused, and that must happen while it computes too. Nobody tells it when the last of them is done. */
static void leave_early(struct window *window)
{
    static bool holds_progress_thread;
    if (!holds_progress_thread)
        progress_thread_hold(library_progress);
    holds_progress_thread = true;
    target_announce_free(window);
}

/* After a failure or a revocation no epoch can be closed, and the window is freed all the same. */
int window_free(struct window *window)
{
    struct comm *comm = window->comm;
    progress_check_events(library_progress);
    bool is_whole = comm_check_whole(comm) == MPI_SUCCESS;
    if (is_whole && (window->lock_count || window->is_started || window->is_posted))
        return error_detail(MPI_ERR_RMA_SYNC, "an epoch of the window is still open");
    int error = attributes_delete_all(window);
    if (error)
        return error;
    for (int rank = 0; rank < comm->size; rank++)
        origin_await(window, rank);
    if (!comm->messages->error)
        abandon_locks(window);
    if (coll_barrier(comm, &coll_blocking) != MPI_SUCCESS && !comm->messages->error)
        leave_early(window);
    comm_abandon(comm);
    window_destroy(window);
    return MPI_SUCCESS;
}

static int lowest_rank_with_memory(const struct window *window)
{
    for (int rank = 0; rank < window->comm->size; rank++)
        if (window->members[rank].size)
            return rank;
    return 0;
}

int window_query(struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *address)
{
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_detail(MPI_ERR_RMA_FLAVOR, "win is a dynamic window");
    if (rank == MPI_PROC_NULL)
        rank = lowest_rank_with_memory(window);
    if (rank < 0 || rank >= window->comm->size)
        return error_detail(MPI_ERR_RANK, "rank is %d, but the window has %d ranks", rank,
                            window->comm->size);
    const struct member_state *member = &window->members[rank];
    *size = member->base ? member->size : 0;
    *unit = member->unit;
    memcpy(address, &member->base, sizeof member->base);
    return MPI_SUCCESS;
}

int window_attach(struct window *window, void *base, MPI_Aint size)
{
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_detail(MPI_ERR_RMA_FLAVOR, "win is not a dynamic window");
    if (size < 0)
        return error_detail(MPI_ERR_SIZE, "size is %lld, but must not be negative", (long long)size);
    if ((uintptr_t)size > UINTPTR_MAX - (uintptr_t)base)
        return error_detail(MPI_ERR_SIZE, "size is %lld, which reaches beyond the last address",
                            (long long)size);
    attachments_add(&window->attachments, (uintptr_t)base, (uintptr_t)base + (uintptr_t)size);
    return MPI_SUCCESS;
}

int window_detach(struct window *window, const void *base)
{
    if (!attachments_remove(&window->attachments, (uintptr_t)base))
        return error_detail(window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_ERR_RMA_ATTACH
                                                                     : MPI_ERR_RMA_FLAVOR,
                            "base is %p, which is not attached", base);
    return MPI_SUCCESS;
}
