/* Permits (lock_permit.h) after a member of the window has terminated. Call with the global lock held.
 *
 * MPI_Win_lock_all fails at every member that knows of the termination. So a set of such members is *clear*,
 * for good, once none of them is in an epoch of it, and all that is left to do is to give out permits for
 * exclusive locks when the whole window is clear. A member that has such a permit knows that already, since
 * it no longer returns it. Any other asks its nearest ancestor that is not lost. One with no such ancestor
 * asks down the tree, and goes past each lost member to its children. */
#pragma once

struct window;

void permit_recovery_advance(struct window *window);
