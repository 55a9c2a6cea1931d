/* What active and passive target synchronization have in common. An epoch that closes with an error is closed
 * all the same. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

static inline int epoch_check_assertion(int assertion, int allowed)
{
    if (likely(!(assertion & ~allowed)))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_ASSERT, "assert is %d, which has bits that mean nothing here", assertion);
}

/* Checks that an access epoch may open. With `beside_locks`, locks on other targets do not count against it.
 * A fence opens an epoch only if an operation follows, so one without is forgotten here. */
static inline int epoch_begin_access(struct window *window, bool beside_locks)
{
    bool has_conflicting_lock = window->has_locked_all || (!beside_locks && window->lock_count);
    if (unlikely(window->is_started || window->has_fence_operation || has_conflicting_lock))
        return error_detail(MPI_ERR_RMA_SYNC, "another access epoch is open");
    window->is_fenced = false;
    return likely(!window->comm->messages->error) ? MPI_SUCCESS : comm_check_usable(window->comm);
}

/* Completes this process's operations on a member of a window without a segment: at the origin, and with
 * `remote` at the target too. */
int epoch_complete_operations(struct window_member *target, bool remote);
/* The same for all members of any window. Returns the first error, which may be that of a lost member that no
 * operation needed. */
int epoch_complete_all_operations(struct window *window, bool remote);
