/* An item in the queue of what waits for room in the channel to a peer: a send, or a control frame. It is
 * embedded in its owner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct peer;

struct send_queue_item {
    /* Writes what fits. True when it has no more to write. */
    bool (*write)(struct send_queue_item *item, struct peer *peer);
    /* Called after that, when it is out of the queue. */
    void (*on_written)(struct send_queue_item *item);
    struct send_queue_item *prev, *next;
    uint64_t last_frame; /* for peer_await_sent */
};
