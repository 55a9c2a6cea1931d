#include "core/rma/passive_target.h"

#include "core/progress/wait.h"
#include "core/rma/epoch.h"
#include "core/rma/lock_permit.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_lock.h"
#include "core/rma/packet_origin.h"
#include "core/rma/segment_lock.h"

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

static bool is_self(const struct window_member *member)
{
    return member->rank == member->window->comm->rank;
}

static bool take_own_lock(struct window_member *member, int type)
{
    return is_self(member) && !member->pending_replies && packet_lock_take_at_once(member, type);
}

static ALWAYS_INLINE int lock_member(struct window_member *member, int type, int assertion)
{
    struct window *window = member->window;
    bool is_nocheck = assertion & MPI_MODE_NOCHECK;
    int error = window_check_member(window, member->rank);
    if (!error && !is_nocheck && window->segment) {
        error = segment_lock(window, member->rank, type);
    } else if (!error && !is_nocheck && !take_own_lock(member, type)) {
        origin_send_control(member, PACKET_LOCK, type);
        error = origin_wait_for_replies(member);
    }
    if (error)
        return error;
    member->lock = type;
    member->is_nocheck = is_nocheck;
    return MPI_SUCCESS;
}

static bool are_operations_confirmed(const struct window_member *member)
{
    return !member->needs_flush && !member->pending_replies && !member->has_early_flush;
}

/* Does not wait for the reply. */
static ALWAYS_INLINE void unlock_member(struct window_member *member)
{
    if (!member->is_nocheck && member->window->segment)
        segment_unlock(member->window, member->rank, member->lock);
    else if (!member->is_nocheck && is_self(member) && are_operations_confirmed(member))
        packet_lock_release(member);
    else if (!member->is_nocheck)
        origin_send_control(member, PACKET_UNLOCK, 0);
    member->lock = 0;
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
    struct window_member *member = window_member(window, rank);
    if (member->lock)
        return error_detail(MPI_ERR_RMA_SYNC, "rank %d is locked already", rank);
    error = lock_member(member, type, assertion);
    if (!error)
        window->lock_count++;
    return error;
}

static void unlock_segment_below(struct window *window, int end)
{
    for (int rank = 0; rank < end; rank++)
        segment_unlock(window, rank, MPI_LOCK_SHARED);
}

/* The application may load and store anywhere in a segment, so all its locks are taken now. */
static int lock_whole_segment(struct window *window)
{
    for (int rank = 0; rank < window->comm->size; rank++) {
        int error = segment_lock(window, rank, MPI_LOCK_SHARED);
        if (error) {
            unlock_segment_below(window, rank);
            return error;
        }
    }
    return MPI_SUCCESS;
}

/* The permit keeps exclusive locks away from all members. A target also counts the origin as a holder from
 * its first operation there, so that its lock stays held if the origin is lost. */
static int lock_all_by_permit(struct window *window, int assertion)
{
    int error = assertion & MPI_MODE_NOCHECK ? MPI_SUCCESS : permit_wait_for_lock_all(window);
    if (!error)
        error = lock_member(window_member(window, window->comm->rank), MPI_LOCK_SHARED, assertion);
    if (error)
        permit_release(window, PERMIT_LOCK_ALL);
    return error;
}

int rma_lock_all(int assertion, struct window *window)
{
    progress_check_events(library_progress);
    int error = epoch_check_assertion(assertion, MPI_MODE_NOCHECK);
    if (!error)
        error = epoch_begin_access(window, false);
    if (!error)
        error = window_check_all_members(window);
    if (error)
        return error;
    bool is_nocheck = assertion & MPI_MODE_NOCHECK;
    if (!window->segment)
        error = lock_all_by_permit(window, assertion);
    else if (!is_nocheck)
        error = lock_whole_segment(window);
    if (error)
        return error;
    window->has_locked_all = true;
    window->is_all_nocheck = is_nocheck;
    window->lock_count++;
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
    struct window_member *member = window_member(window, rank);
    if (window->has_locked_all || !member->lock)
        return explain_missing_lock();
    if (window->segment)
        atomic_thread_fence(memory_order_seq_cst);
    unlock_member(member);
    window->lock_count--;
    if (window->segment)
        return window_check_member(window, rank);
    return epoch_complete_operations(member, true);
}

int rma_unlock_all(struct window *window)
{
    if (!window->has_locked_all)
        return explain_missing_lock();
    window->has_locked_all = false;
    window->lock_count--;
    if (!window->segment) {
        MEMBERS_FOREACH (&window->members, member)
            if (member->lock)
                unlock_member(member);
    } else {
        atomic_thread_fence(memory_order_seq_cst);
        if (!window->is_all_nocheck)
            unlock_segment_below(window, window->comm->size);
    }
    int error = epoch_complete_all_operations(window, true);
    if (!window->segment)
        permit_release(window, PERMIT_LOCK_ALL);
    return error;
}

/* Orders this process's loads and stores. A program may wait for another's operation by calling a flush or
 * MPI_Win_sync in a loop, so this makes progress too. */
static ALWAYS_INLINE void sync_memory_and_poll(struct window *window)
{
    window_order_accesses(window);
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

int rma_flush_in_general(int rank, bool remote, struct window *window)
{
    if (unlikely(!is_member(window, rank)))
        return check_null_rank(window, rank);
    if (!window->has_locked_all && unlikely(!window_member(window, rank)->lock))
        return explain_missing_epoch();
    struct window_member *member = likely(window->segment) ? NULL : member_find(&window->members, rank);
    if (!member || (!member->pending_replies && !member->needs_flush))
        sync_memory_and_poll(window);
    return member ? epoch_complete_operations(member, remote) : window_check_member(window, rank);
}

int rma_flush_all(bool remote, struct window *window)
{
    if (!window->lock_count)
        return explain_missing_epoch();
    sync_memory_and_poll(window);
    return epoch_complete_all_operations(window, remote);
}

int rma_sync(struct window *window)
{
    window->has_stored = true; /* perhaps by the application */
    sync_memory_and_poll(window);
    return comm_check_usable(window->comm);
}
