#include "core/rma/passive_target.h"

#include "core/progress/wait.h"
#include "core/rma/epoch.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"
#include "core/rma/segment_lock.h"

enum { SEGMENT_FLUSHES_PER_POLL = 64 };

static bool is_member(const struct window *window, int rank)
{
    return (unsigned)rank < (unsigned)window->comm->size;
}

/* The result of a call whose rank is no member. */
static COLD int check_null_rank(const struct window *window, int rank)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_RANK, "rank is %d, but the window has %d ranks", rank, window->comm->size);
}

static ALWAYS_INLINE int acquire(struct window *window, int rank, int type)
{
    if (window->segment)
        return segment_lock(window, rank, type);
    origin_send_control(window, rank, PACKET_LOCK, type);
    return origin_wait_for_replies(window, rank);
}

static ALWAYS_INLINE int lock_member(struct window *window, int rank, int type, int assertion)
{
    bool is_nocheck = assertion & MPI_MODE_NOCHECK;
    int error = window_check_member(window, rank);
    if (!error && !is_nocheck)
        error = acquire(window, rank, type);
    if (error)
        return error;
    window->members[rank].lock = type;
    window->members[rank].is_nocheck = is_nocheck;
    window->lock_count++;
    return MPI_SUCCESS;
}

/* Does not wait for the reply. */
static ALWAYS_INLINE void unlock_member(struct window *window, int rank)
{
    struct window_member *member = &window->members[rank];
    if (!member->is_nocheck && window->segment)
        segment_unlock(window, rank, member->lock);
    else if (!member->is_nocheck)
        origin_send_control(window, rank, PACKET_UNLOCK, 0);
    member->lock = 0;
    window->lock_count--;
}

static int unlock_ranks_below(struct window *window, int end)
{
    for (int rank = 0; rank < end; rank++)
        unlock_member(window, rank);
    return epoch_complete_operations(window, 0, end, true);
}

int rma_lock(int type, int rank, int assertion, struct window *window)
{
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return error_detail(MPI_ERR_LOCKTYPE, "lock_type is %d, which is neither shared nor exclusive", type);
    progress_check_events(library_progress);
    int error = epoch_check_assertion(assertion, MPI_MODE_NOCHECK);
    if (error)
        return error;
    if (unlikely(!is_member(window, rank)))
        return check_null_rank(window, rank);
    error = epoch_begin_access(window, true);
    if (error)
        return error;
    if (window->members[rank].lock)
        return error_detail(MPI_ERR_RMA_SYNC, "rank %d is locked already", rank);
    return lock_member(window, rank, type, assertion);
}

int rma_lock_all(int assertion, struct window *window)
{
    progress_check_events(library_progress);
    int error = epoch_check_assertion(assertion, MPI_MODE_NOCHECK);
    if (!error)
        error = epoch_begin_access(window, false);
    if (error)
        return error;
    for (int rank = 0; rank < window->comm->size; rank++) {
        error = lock_member(window, rank, MPI_LOCK_SHARED, assertion);
        if (error) {
            unlock_ranks_below(window, rank);
            return error;
        }
    }
    window->has_locked_all = true;
    return MPI_SUCCESS;
}

static COLD int explain_missing_lock(void)
{
    return error_detail(MPI_ERR_RMA_SYNC, "the matching lock is not held");
}

int rma_unlock(int rank, struct window *window)
{
    if (unlikely(!is_member(window, rank)))
        return check_null_rank(window, rank);
    if (window->has_locked_all || !window->members[rank].lock)
        return explain_missing_lock();
    atomic_thread_fence(memory_order_seq_cst);
    unlock_member(window, rank);
    if (window->segment)
        return window_check_member(window, rank);
    return epoch_complete_operations(window, rank, rank + 1, true);
}

int rma_unlock_all(struct window *window)
{
    if (!window->has_locked_all)
        return explain_missing_lock();
    window->has_locked_all = false;
    atomic_thread_fence(memory_order_seq_cst);
    return unlock_ranks_below(window, window->comm->size);
}

/* Orders this process's loads and stores. A program may wait for another's operation by calling a flush or
 * MPI_Win_sync in a loop, so this makes progress too. */
static ALWAYS_INLINE void sync_memory_and_poll(struct window *window)
{
    if (window->has_stored)
        atomic_thread_fence(memory_order_seq_cst);
    atomic_thread_fence(memory_order_acquire);
    window->has_stored = false;
    if (window->segment) {
        window->flush_count++;
        if (likely(window->flush_count % SEGMENT_FLUSHES_PER_POLL != 0)) {
            progress_check_events(library_progress);
            return;
        }
    }
    progress_poll(library_progress);
    wait_yield_after_test(library_progress);
}

static COLD int explain_missing_epoch(void)
{
    return error_detail(MPI_ERR_RMA_SYNC, "no passive epoch is open");
}

int rma_flush(int rank, bool remote, struct window *window)
{
    if (unlikely(!is_member(window, rank)))
        return check_null_rank(window, rank);
    const struct window_member *member = &window->members[rank];
    if (unlikely(!member->lock))
        return explain_missing_epoch();
    if (likely(window->segment)) {
        sync_memory_and_poll(window);
        return window_check_member(window, rank);
    }
    if (!member->pending_replies && !member->needs_flush)
        sync_memory_and_poll(window);
    return epoch_complete_operations(window, rank, rank + 1, remote);
}

int rma_flush_all(bool remote, struct window *window)
{
    if (!window->lock_count)
        return explain_missing_epoch();
    sync_memory_and_poll(window);
    return epoch_complete_operations(window, 0, window->comm->size, remote);
}

int rma_sync(struct window *window)
{
    window->has_stored = true; /* perhaps by the application */
    sync_memory_and_poll(window);
    return comm_check_usable(window->comm);
}
