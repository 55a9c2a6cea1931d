/* A window's shared segment: its locks, the counts of epoch_signal.h, and then the members' parts. It has no
 * name, so it goes with its last user. Call with the global lock held. */
#pragma once

#include <stdbool.h>

struct window;

/* Collective. Sets the members' bases. Errors are as those of collective_error_share. */
int segment_create(struct window *window, bool contiguous, bool *all_have_error);
/* Harmless if the window has none. */
void segment_destroy(struct window *window);
