/* The sender's side of the eager protocol: a short message leaves with its payload, without waiting for a
 * receive, as long as the credit lasts. Call with the global lock held. */
#pragma once

#include "core/engine/peer.h"
#include "core/engine/transfer.h"

static inline bool eager_is_within_limit(const struct peer *peer, uint64_t length)
{
    return length <= (likely(peer->lane) ? peer->lane->channel->eager_limit : DEFAULT_EAGER_LIMIT);
}

static inline bool eager_has_credit(const struct peer *peer, uint64_t length)
{
    return peer->credit >= (int64_t)length + CREDIT_PER_MESSAGE;
}

static inline bool eager_is_possible(const struct peer *peer, uint64_t length)
{
    return eager_is_within_limit(peer, length) && eager_has_credit(peer, length);
}

/* Writes FRAME_EAGER. False if the channel has no room. */
bool eager_write_first_frame(struct transfer *transfer, struct peer *peer);

/* For a standard send whose buffer would have to be copied: whether the channel can hold the message instead.
 * That saves a copy also above the eager limit. */
bool eager_can_replace_copy(const struct envelope *envelope, uint64_t length);
/* Then writes as many of its frames as there is room for, which is mostly all. */
void eager_write_what_fits(struct transfer *transfer, struct peer *peer);

/* See transfer_send_now and transfer_send_error. */
bool eager_send_now(const struct envelope *envelope, const void *bytes, size_t length);
void eager_send_error(const struct envelope *envelope, int error);
