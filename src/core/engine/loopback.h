/* The channel from this process to itself, so that a message to oneself follows the same rules as any other.
 * What is committed arrives at the next poll. Call with the global lock held. */
#pragma once

#include "core/progress/progress.h"
#include "transport/channel.h"

/* It starts zeroed. */
struct loopback {
    struct channel channel;
    struct progress *progress;
    const struct channel_events *events;
    struct work_item delivery;
    struct piece *reserved, *waiting;
    size_t waiting_bytes;
    uint64_t withdrawals;
};

struct channel *loopback_connect(struct loopback *loopback, struct progress *progress,
                                 const struct channel_events *events, void *owner);
