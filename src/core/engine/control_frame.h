/* Sends the frames that no request waits for, such as CTS, FIN and active messages. What cannot leave at once
 * is copied and queued, so these functions never fail; frames for a lost peer are dropped. Call with the
 * global lock held. */
#pragma once

#include "core/engine/peer.h"

/* With no payload. Does nothing if the process has terminated. */
void control_frame_send(struct process *process, struct frame frame);
/* The payload is the head followed by the body. */
void control_frame_send_payload(struct peer *peer, struct frame frame, const void *head, size_t head_bytes,
                                const void *body, size_t body_bytes);
/* The same, but the channel may hold it back until the next frame or poll. */
void control_frame_send_batched(struct peer *peer, struct frame frame, const void *head, size_t head_bytes,
                                const void *body, size_t body_bytes);
/* Puts a frame with no payload at the front of the queue, which must be in use. */
void control_frame_queue_first(struct peer *peer, struct frame frame);
void control_frame_drop_queued(struct peer *peer);

/* An eager message of this length no longer takes memory here. */
static inline void peer_return_credit(struct peer *peer, uint64_t length)
{
    peer->credit_to_return += (uint32_t)length + CREDIT_PER_MESSAGE;
    if (unlikely(peer->credit_to_return >= peer->credit_return_threshold)) {
        struct frame frame = {.kind = FRAME_CREDIT,
                              .credit = (uint16_t)(peer->credit_to_return / CREDIT_UNIT)};
        peer->credit_to_return %= CREDIT_UNIT;
        control_frame_send_payload(peer, frame, NULL, 0, NULL, 0);
    }
}
