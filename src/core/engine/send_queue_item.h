/* An item in the queue of frames for a peer. It is embedded in its owner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct peer;

struct outgoing {
    /* Writes what fits. True when it has no more to write. */
    bool (*write)(struct outgoing *outgoing, struct peer *peer);
    /* Called after that, when it is out of the queue. */
    void (*written)(struct outgoing *outgoing);
    struct outgoing *prev, *next;
    uint64_t last_frame; /* for peer_await_sent */
};
