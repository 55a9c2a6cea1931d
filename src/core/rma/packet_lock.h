/* The lock of a window without a segment, which its target grants. spec/windows.md has the rules, and
 * window.h the policy between shared and exclusive requests. An exclusive lock also needs a permit
 * (lock_permit.h). Call with the global lock held. */
#pragma once

#include <stdbool.h>

struct window;
struct window_member;

/* Replies to the member, at once or when its turn comes. */
void packet_lock_request(struct window_member *member, int type);
/* Counts a member that is in MPI_Win_lock_all as a holder. False if an exclusive lock has been granted, which
 * means that others have found the member lost. */
bool packet_lock_note_lock_all(struct window_member *member);
/* Grants what can be granted. */
void packet_lock_serve_queue(struct window *window);
/* Gives the member the lock, with no packet, if nobody is in the way. */
bool packet_lock_take_at_once(struct window_member *member, int type);
void packet_lock_release(struct window_member *member);
/* The member has terminated or has freed the window. If it holds the lock, it does so for good. */
void packet_lock_lose_member(struct window_member *member);
