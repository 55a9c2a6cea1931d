/* Describes a wait for a member of a window. */
#pragma once

#include "core/progress/wait_description.h"
#include "core/rma/window.h"

static inline void window_wait_add(struct wait_description *description, enum wait_kind kind,
                                   const struct window *window, int rank)
{
    struct wait_node node = {
        .kind = kind, .peer = window_process(window, rank)->contact.id, .context = window->id};
    /* Only another thread can make a call while this one waits. */
    if (kind == WAIT_PEER_CALL && rank == window->comm->rank)
        node.kind = WAIT_OWN_THREAD;
    wait_description_add(description, node);
}
