/* The lock of a window without a segment, which its target grants. spec/windows.md has the rules, and
 * window.h the policy between shared and exclusive requests. Call with the global lock held. */
#pragma once

struct window;

/* Replies to the member, at once or when its turn comes. */
void packet_lock_request(struct window *window, int rank, int type);
void packet_lock_release(struct window *window, int rank);
/* The member has terminated or has freed the window. If it holds the lock, it does so for good. */
void packet_lock_lose_member(struct window *window, int rank);
