#include "core/rma/window_free.h"

#include "core/coll/coll.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress_thread.h"
#include "core/rma/packet_origin.h"
#include "core/rma/packet_target.h"
#include "core/rma/pending_operation.h"
#include "core/rma/segment_lock.h"
#include "core/rma/shared_segment.h"
#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

void window_destroy(struct window *window)
{
    HASH_DEL(window_table, window);
    window_last_found = NULL;
    pending_detach_requests(window);
    progress_stop_timer(library_progress, &window->lock.timer);
    progress_stop_timer(library_progress, &window->lock.report_timer);
    progress_stop_timer(library_progress, &window->permits.hold_back_timer);
    progress_stop_timer(library_progress, &window->permits.report_timer);
    target_stop_serving(window);
    context_close(window->context);
    member_table_clear(&window->members);
    if (window->holds_progress_thread)
        progress_thread_release(library_progress);
    segment_destroy(window);
    attached_memory_clear(&window->attachments);
    comm_release(window->comm);
    errhandler_release(window->errors.handler);
    info_destroy(window->hints);
    object_destroy(&window->object);
    free(window->allocation);
    free(window->parts);
    free(window);
}

static void abandon_locks(struct window *window)
{
    if (window->segment && window->has_locked_all && !window->is_all_nocheck)
        for (int rank = 0; rank < window->comm->size; rank++)
            segment_abandon_lock(window, rank, MPI_LOCK_SHARED);
    MEMBERS_FOREACH (&window->members, member) {
        if (!member->lock || member->is_nocheck)
            continue;
        if (window->segment)
            segment_abandon_lock(window, member->rank, member->lock);
        else
            origin_send_control(member, PACKET_ABANDON_LOCK, 0);
    }
}

/* The barrier has failed, so others may go on using the window. What they ask of this process from now on is
 * refused, and that must happen while it computes too. Nobody tells it when the last of them is done. */
static void free_ahead_of_others(struct window *window)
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
    MEMBERS_FOREACH (&window->members, member)
        origin_wait_for_replies(member);
    if (!comm->messages->error)
        abandon_locks(window);
    if (coll_barrier(comm, &coll_blocking) != MPI_SUCCESS && !comm->messages->error)
        free_ahead_of_others(window);
    comm_abandon(comm);
    window_destroy(window);
    return MPI_SUCCESS;
}
