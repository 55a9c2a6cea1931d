/* The synchronization of one-sided communication. An epoch that ends with an error is over all the same. */
#include "core/coll/coll.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/rma/origin.h"
#include "core/rma/segment_lock.h"
#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

static int check_assertion(int assertion, int allowed)
{
    return assertion & ~allowed
               ? error_detail(MPI_ERR_ASSERT, "assert is %d, which has bits that mean nothing here",
                              assertion)
               : MPI_SUCCESS;
}

/* A fence opens an epoch only if an operation follows. */
static int check_no_access(struct window *window, bool may_be_locked)
{
    if (window->is_started || window->has_used_fence || window->has_locked_all ||
        (window->lock_count && !may_be_locked))
        return error_detail(MPI_ERR_RMA_SYNC, "another access epoch is open");
    window->is_fenced = false;
    return comm_check_usable(window->comm);
}

static int first_of(int error, int next)
{
    return error ? error : next;
}

static inline int flush_range(struct window *window, int first, int end, bool remote)
{
    int error = MPI_SUCCESS;
    for (int rank = first; remote && !window->segment && rank < end; rank++)
        if (window->members[rank].has_unconfirmed)
            origin_signal(window, rank, PACKET_FLUSH, 0);
    for (int rank = first; rank < end; rank++)
        error =
            first_of(error, window->segment ? window_check_member(window, rank) : origin_await(window, rank));
    return error;
}

int rma_fence(int assertion, struct window *window)
{
    int error = check_assertion(assertion,
                                MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
    if (error)
        return error;
    if (window->lock_count || window->is_started || window->is_posted)
        return error_detail(MPI_ERR_RMA_SYNC, "another epoch is open");
    if (window->has_used_fence)
        error = flush_range(window, 0, window->comm->size, true);
    window->is_fenced = !(assertion & MPI_MODE_NOSUCCEED);
    window->has_used_fence = false;
    return first_of(error, coll_barrier(window->comm, &coll_blocking));
}

static int check_group(const struct window *window, const struct group *group)
{
    return group_find_outsider(group, window->comm->group)
               ? error_detail(MPI_ERR_GROUP, "group has a member that is not in the window")
               : MPI_SUCCESS;
}

struct signal_wait {
    struct waiter waiter;
    struct process *process;
    bool hopeless;
};

static void diagnose(struct waiter *waiter)
{
    struct signal_wait *wait = (struct signal_wait *)waiter;
    wait->hopeless = engine_is_finalizing(wait->process);
}

static int take_signal(struct window *window, int rank, unsigned *count)
{
    struct signal_wait wait = {.waiter.stalled = diagnose, .process = window_process(window, rank)};
    for (; !*count; progress_wait(library_progress, &wait.waiter)) {
        int error =
            wait.hopeless ? engine_explain_finalizing(wait.process) : window_check_member(window, rank);
        if (error)
            return error;
        origin_watch(window, rank);
    }
    --*count;
    return MPI_SUCCESS;
}

int rma_post(struct group *group, int assertion, struct window *window)
{
    int error = first_of(check_assertion(assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT),
                         check_group(window, group));
    if (error || window->is_posted)
        return error ? error : error_detail(MPI_ERR_RMA_SYNC, "an exposure epoch is open already");
    window->is_posted = true;
    for (int i = 0; i < group->size; i++) {
        int rank = group_rank_of(window->comm->group, group->members[i]);
        window->members[rank].is_exposed = true;
        if (!(assertion & MPI_MODE_NOCHECK))
            origin_signal(window, rank, PACKET_POST, 0);
    }
    return MPI_SUCCESS;
}

int rma_start(struct group *group, int assertion, struct window *window)
{
    int error = first_of(check_assertion(assertion, MPI_MODE_NOCHECK), check_group(window, group));
    if (error || (error = check_no_access(window, false)))
        return error;
    window->is_started = true;
    for (int i = 0; i < group->size; i++) {
        int rank = group_rank_of(window->comm->group, group->members[i]);
        window->members[rank].is_started = true;
        if (!(assertion & MPI_MODE_NOCHECK))
            error = first_of(error, take_signal(window, rank, &window->members[rank].posts));
    }
    return error;
}

static void signal_completion(struct window *window, int rank)
{
    /* Only the target can tell whether an operation on a dynamic window was in range. */
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC && window->members[rank].has_unconfirmed)
        origin_signal(window, rank, PACKET_FLUSH, 0);
    origin_signal(window, rank, PACKET_COMPLETE, 0);
}

int rma_complete(struct window *window)
{
    int error = MPI_SUCCESS;
    if (!window->is_started)
        return error_detail(MPI_ERR_RMA_SYNC, "MPI_Win_start has not been called");
    window->is_started = false;
    for (int rank = 0; rank < window->comm->size; rank++)
        if (window->members[rank].is_started)
            signal_completion(window, rank);
    for (int rank = 0; rank < window->comm->size; rank++) {
        struct process *target = window_process(window, rank);
        for (struct waiter waiter = {0}; window->members[rank].is_started && !engine_is_flushed(target) &&
                                         !window_check_member(window, rank);)
            progress_wait(library_progress, &waiter);
        if (window->members[rank].is_started)
            error = first_of(error, origin_await(window, rank));
        window->members[rank].is_started = false;
    }
    return error;
}

int rma_wait(struct window *window, int *done)
{
    int error = MPI_SUCCESS;
    if (!window->is_posted)
        return error_detail(MPI_ERR_RMA_SYNC, "MPI_Win_post has not been called");
    if (done) {
        progress_poll(library_progress);
        *done = true;
        for (int rank = 0; rank < window->comm->size; rank++) {
            const struct member_state *member = &window->members[rank];
            if (!member->is_exposed || member->completions || window_check_member(window, rank))
                continue;
            *done = false;
            origin_watch(window, rank);
        }
        if (!*done) {
            wait_yield_after_test(library_progress);
            return MPI_SUCCESS;
        }
    }
    window->is_posted = false;
    for (int rank = 0; rank < window->comm->size; rank++) {
        if (window->members[rank].is_exposed)
            error = first_of(error, take_signal(window, rank, &window->members[rank].completions));
        window->members[rank].is_exposed = false;
    }
    return error;
}

static int check_rank(const struct window *window, int rank)
{
    return rank == RMA_EVERY_RANK || (unsigned)rank < (unsigned)window->comm->size
               ? MPI_SUCCESS
               : error_detail(MPI_ERR_RANK, "rank is %d, but the window has %d ranks", rank,
                              window->comm->size);
}

static int lock_one(struct window *window, int rank, int type, bool is_unchecked)
{
    int error = window_check_member(window, rank);
    if (!error && !is_unchecked && window->segment) {
        error = segment_lock(window, rank, type);
    } else if (!error && !is_unchecked) {
        origin_signal(window, rank, PACKET_LOCK, type);
        error = origin_await(window, rank);
    }
    if (error)
        return error;
    window->members[rank].lock = type;
    window->members[rank].is_unchecked = is_unchecked;
    window->lock_count++;
    return MPI_SUCCESS;
}

static int unlock_range(struct window *window, int first, int end)
{
    for (int rank = first; rank < end; rank++) {
        struct member_state *member = &window->members[rank];
        if (member->lock && !member->is_unchecked && window->segment)
            segment_unlock(window, rank, member->lock);
        else if (member->lock && !member->is_unchecked)
            origin_signal(window, rank, PACKET_UNLOCK, 0);
        window->lock_count -= member->lock != 0;
        member->lock = 0;
    }
    return flush_range(window, first, end, true);
}

int rma_lock(int type, int rank, int assertion, struct window *window)
{
    bool all = rank == RMA_EVERY_RANK;
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return error_detail(MPI_ERR_LOCKTYPE, "lock_type is %d, which is neither shared nor exclusive", type);
    int error = check_assertion(assertion, MPI_MODE_NOCHECK);
    progress_check_events(library_progress);
    if (error || rank == MPI_PROC_NULL || (error = check_rank(window, rank)) ||
        (error = check_no_access(window, !all)))
        return error;
    if (!all)
        return window->members[rank].lock ? error_detail(MPI_ERR_RMA_SYNC, "rank %d is locked already", rank)
                                          : lock_one(window, rank, type, assertion);
    for (rank = 0; rank < window->comm->size && !error; rank++)
        error = lock_one(window, rank, type, assertion);
    if (error)
        unlock_range(window, 0, rank - 1);
    window->has_locked_all = !error;
    return error;
}

int rma_unlock(int rank, struct window *window)
{
    bool all = rank == RMA_EVERY_RANK;
    int error = rank == MPI_PROC_NULL ? MPI_SUCCESS : check_rank(window, rank);
    if (error || rank == MPI_PROC_NULL)
        return error;
    if (all != window->has_locked_all || (!all && !window->members[rank].lock))
        return error_detail(MPI_ERR_RMA_SYNC, "the matching lock is not held");
    window->has_locked_all = false;
    atomic_thread_fence(memory_order_seq_cst);
    return unlock_range(window, all ? 0 : rank, all ? window->comm->size : rank + 1);
}

/* A program may wait for another's operation by calling this or MPI_Win_sync in a loop, so both make
 * progress. */
static inline void keep_up(struct window *window)
{
    static unsigned calls;
    if (window->has_stored)
        atomic_thread_fence(memory_order_seq_cst);
    atomic_thread_fence(memory_order_acquire);
    window->has_stored = false;
    if (window->segment && ++calls % 64) {
        progress_check_events(library_progress);
        return;
    }
    progress_poll(library_progress);
    wait_yield_after_test(library_progress);
}

int rma_flush(int rank, bool remote, struct window *window)
{
    bool all = rank == RMA_EVERY_RANK;
    int error = rank == MPI_PROC_NULL ? MPI_SUCCESS : check_rank(window, rank);
    if (error || rank == MPI_PROC_NULL)
        return error;
    if (!(all ? window->lock_count : window->members[rank].lock))
        return error_detail(MPI_ERR_RMA_SYNC, "no passive epoch is open");
    if (likely(window->segment && !all)) {
        keep_up(window);
        return window_check_member(window, rank);
    }
    if (all || !(window->members[rank].awaited || window->members[rank].has_unconfirmed))
        keep_up(window);
    return flush_range(window, all ? 0 : rank, all ? window->comm->size : rank + 1, remote);
}

int rma_sync(struct window *window)
{
    window->has_stored = true; /* perhaps by the application */
    keep_up(window);
    return comm_check_usable(window->comm);
}
