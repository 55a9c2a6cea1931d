/* The locks in a window's segment, one set for each target. spec/windows.md has the rules, and window.h the
 * policy between shared and exclusive requests. Call with the global lock held. */
#pragma once

#include <stddef.h>

struct window;

/* How many bytes at the start of the segment they take. */
size_t segment_lock_bytes(int ranks);

/* The types are the standard's two, and this one, which makes an accumulation atomic. */
enum { SEGMENT_LOCK_ACCUMULATE = 0 };
int segment_lock(struct window *window, int rank, int type);
void segment_unlock(struct window *window, int rank, int type);
/* This process frees the window with a lock of the standard's held. It holds it for good. */
void segment_abandon_lock(struct window *window, int rank, int type);
