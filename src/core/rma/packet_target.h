/* The target's side of a window's packets. It serves them whenever it polls, or its progress thread does.
 * Call with the global lock held. */
#pragma once

#include "core/rma/packet.h"

/* The packet is well formed, and is no reply. */
void target_handle_packet(struct window *window, const struct packet *packet);
/* This process frees the window, although others may still be using it: tells those that wait for it. */
void target_announce_free(struct window *window);
