/* The fence of a window of a few members that has no segment. Each member sends each other one PACKET_FENCE
 * behind its operations, and waits for theirs. That takes the place of a flush, its reply and a barrier.
 *
 * A member may then leave the fence before a third has all the operations of the epoch. So a target holds
 * what comes behind an origin's PACKET_FENCE until it has those of all. Call with the global lock held. */
#pragma once

#include "core/rma/window.h"

/* The same at all members. Up to four, it takes no more sends than a fence with one flush. Where only a
 * target knows its range, the origin needs the reply to a flush anyway. */
static inline bool direct_fence_suits(const struct window *window)
{
    return window->comm->size <= 4 && !window->segment && !window->only_target_knows_range;
}

/* This process's operations are complete at the origin. Errors are explained. */
int direct_fence(struct window *window);
/* Its PACKET_FENCE is served. */
void direct_fence_note_arrival(struct window_member *origin);

static inline bool direct_fence_holds_packets(const struct window_member *origin)
{
    return origin->has_fenced && !origin->window->has_terminated_member;
}
