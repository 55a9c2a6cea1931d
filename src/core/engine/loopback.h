/* The channel from this process to itself, so that a message to oneself follows the same rules as any other.
 * What is committed arrives at the next poll. Call with the global lock held. */
#pragma once

#include "transport/channel.h"

struct channel *loopback_connect(const struct channel_events *events, void *owner);
