/* The errors of a window that has lost a member: one that has terminated, or has freed the window ahead of
 * the others (spec/windows.md). Call with the global lock held. */
#pragma once

#include "core/engine/library_engine.h"
#include "core/rma/window.h"

COLD int window_examine_member(const struct window *window, int rank);
COLD int window_examine_all_members(const struct window *window);

/* False if anything has happened that may concern the window. */
static inline bool window_is_surely_intact(const struct window *window)
{
    return !window->comm->messages->error && !library_engine->terminated_count && !window->has_freed_member;
}

/* An explained error if the window is revoked or the member is lost. */
static inline int window_check_member(const struct window *window, int rank)
{
    return likely(window_is_surely_intact(window)) ? MPI_SUCCESS : window_examine_member(window, rank);
}

static inline int window_check_all_members(const struct window *window)
{
    return likely(window_is_surely_intact(window)) ? MPI_SUCCESS : window_examine_all_members(window);
}

/* Like window_check_all_members, but a member that has finalized gives an error too. */
int window_check_all_can_serve(const struct window *window);
bool window_has_lost(const struct window *window, int rank);
/* The error class for a lost member. */
int window_loss_error(const struct window *window, int rank);
int window_explain_lost_lock(int error, int rank, int holder);
int window_explain_freed(int error, int rank);
