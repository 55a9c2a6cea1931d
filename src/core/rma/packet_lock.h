/* The lock of a window without a segment, which its target grants. spec/windows.md has the rules, and
 * window.h the policy between shared and exclusive requests. Call with the global lock held. */
#pragma once

#include <stdbool.h>

struct window_member;

/* Replies to the member, at once or when its turn comes. `is_ahead` is for PACKET_LOCK_AHEAD. */
void packet_lock_request(struct window_member *member, int type, bool is_ahead);
/* Gives this process its own lock, with no packet, if nobody is in the way. */
bool packet_lock_take_own(struct window_member *self, int type);
void packet_lock_release(struct window_member *member);
/* The member has terminated or has freed the window. If it holds the lock, it does so for good. */
void packet_lock_lose_member(struct window_member *member);
