/* The channel from this process to itself, so that a message to oneself follows the same rules as any other.
 * What is committed arrives at the next poll. Call with the global lock held. */
#pragma once

#include "core/progress/progress.h"
#include "transport/channel.h"

struct loopback {
    struct channel channel;
    struct progress *progress;
    const struct channel_events *events;
    struct work_item delivery;
    struct loopback_frame *reserved, *waiting;
    size_t waiting_bytes;
    uint64_t generation; /* a region of an older one is no longer valid */
};

void loopback_open(struct loopback *loopback, struct progress *progress, const struct channel_events *events);
struct channel *loopback_connect(struct loopback *loopback, void *owner);
