/* Keeps MPI_Win_lock_all and exclusive locks apart in a window without a segment, with no packet to each
 * member. Call with the global lock held.
 *
 * An origin needs a permit of one kind for an epoch of MPI_Win_lock_all, and a target needs one of the other
 * kind to grant its exclusive lock. Any number of members may have a permit, but all of the same kind. Each
 * starts with that for exclusive locks, and keeps a permit until it is recalled. So a program sends packets
 * for them only when it changes from one kind of lock to the other.
 *
 * Permits come down a binomial tree of the ranks (permit_tree.h). permit_recovery.h takes its place once a
 * member has terminated, and permit_holder.h finds out whom a waiter waits for. */
#pragma once

#include "core/rma/packet.h"
#include "core/rma/window.h"

/* Begins to use a permit if this process has one that is not recalled. */
static inline bool permit_use_at_once(struct window *window, enum permit_kind kind)
{
    struct permits *permits = &window->permits;
    if (!permits->count || permits->kind != kind || permits->is_recalled)
        return false;
    permits->is_used[kind] = true;
    return true;
}

/* Whether this process uses such a permit now. If not, it will once it gets one, and for an exclusive lock
 * packet_lock_serve_queue is then called. */
bool permit_use(struct window *window, enum permit_kind kind);
/* Waits until it uses one for MPI_Win_lock_all. Errors are explained. */
int permit_wait_for_lock_all(struct window *window);

void permit_release_in_general(struct window *window, enum permit_kind kind);
/* Stops using a permit, or waiting for one. */
static inline void permit_release(struct window *window, enum permit_kind kind)
{
    struct permits *permits = &window->permits;
    if (unlikely(permits->is_recalled || permits->is_wanted[kind] || window->has_terminated_member))
        permit_release_in_general(window, kind);
    else
        permits->is_used[kind] = false;
}

void permit_handle_packet(struct window_member *sender, const struct packet *packet);
/* Does what is due after a change from outside, such as the loss of a member. */
void permit_update(struct window *window);
