/* Large messages, copied once, from the sender's memory straight into the receiver's, by Linux's cross memory
 * attach (CMA). The first three are the channel's operations. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/pair_state.h"

bool cma_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                         struct channel_region *region);
bool cma_deregister_buffer(struct channel *channel, const struct channel_region *region, bool get_done);
enum get_result cma_get(struct channel *channel, const struct channel_region *region, void *destination,
                        size_t bytes, void *cookie);
/* Copies a part of a registered region if the peer asks for that. True if it did. */
bool cma_serve_request(struct shm_pair *pair);
/* For a pair whose get is pending: raises get_done if it can, and then returns true. */
bool cma_continue_pending_get(struct shm_pair *pair);
/* Returns once the peer can no longer write to the destination of a pending get. It raises no event. */
void cma_abandon_pending_get(struct shm_pair *pair);
