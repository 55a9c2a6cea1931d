/* The operations of a shared-memory channel: moves frames through a pair's rings. Calls come from one thread
 * at a time. */
#pragma once

#include "transport/shm/pair_state.h"

extern const struct channel_operations ring_channel_operations;

/* The transport's poll. It takes one frame from each pair that has any, so that a waiter returns as soon as
 * it has its own, and later messages find their receives posted. */
bool ring_channel_poll_all(struct transport *transport);
/* Delivers what is left in the ring of a pair that is draining. True if there was anything. */
bool ring_channel_deliver_rest(struct shm_pair *pair);
