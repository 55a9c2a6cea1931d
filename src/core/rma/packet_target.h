/* The target's side of a window's packets: serves those of each origin in order. A packet that must wait, for
 * a lock that its origin has asked for, for a fence or for the message of an earlier operation, is held, and
 * so are those behind it. Call with the global lock held. */
#pragma once

#include "core/rma/packet.h"

/* The packet is well formed, and no reply. `bytes` includes its body. */
void target_handle_packet(struct window_member *origin, const struct packet *packet, size_t bytes);
/* What kept the origin's packets waiting may have gone. They are served in the next poll. */
void target_resume(struct window_member *origin);
/* Serves what can be served of an origin that has terminated, and drops the rest. */
void target_lose_origin(struct window_member *origin);
/* Tells those who wait for this process that it frees the window ahead of them. */
void target_announce_free(struct window *window);
/* Returns when no operation that has begun touches the addresses [first, end) any more. That needs only the
 * libraries of their origins. */
void target_wait_for_operations(struct window *window, uintptr_t first, uintptr_t end);
/* The window is out of its table. Returns when no peer and no channel touches its memory any more. */
void target_stop_serving(struct window *window);
