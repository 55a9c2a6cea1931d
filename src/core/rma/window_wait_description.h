/* Describes a wait for a member of a window. */
#pragma once

#include "core/progress/wait_description.h"
#include "core/rma/window.h"

static inline void window_wait_add(struct wait_description *description, enum wait_kind kind,
                                   const struct window *window, int rank)
{
    struct wait_node node = {
        .kind = kind, .peer = group_member_id(window->comm->group, rank), .context = window->id};
    /* Only another thread can make a call while this one waits. */
    if (kind == WAIT_PEER_CALL && rank == window->comm->rank)
        node.kind = WAIT_OWN_THREAD;
    wait_description_add(description, node);
}

/* A target replies by itself, but not before the holders of a lock that this process has asked for unlock. */
static inline void window_wait_add_reply(struct wait_description *description,
                                         const struct window_member *target)
{
    wait_description_begin(description, WAIT_ALL_OF);
    for (int i = 0; i < target->lock_holder_count; i++)
        window_wait_add(description, WAIT_PEER_CALL, target->window, target->lock_holders[i]);
    window_wait_add(description, WAIT_PEER_REPLY, target->window, target->rank);
    wait_description_end(description);
}
