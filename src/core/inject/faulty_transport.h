/* Wraps any transport, to hold frames back (network_faults.h) and to flip bits in them (payload_flip.h). A
 * frame that is held waits in the sender's memory, so its send completes and it dies with the sender, as on a
 * network. Every payload moves in frames, and the wrapper offers no memory to share.
 *
 * A job with no such fault has no wrapper, and both functions return their argument. Call with the global
 * lock held. */
#pragma once

#include "transport/channel.h"

/* Call before any transport is opened, in every process of the job or in none. */
void faulty_transport_enable(void);
/* The events with which to open the transports, given the engine's. */
const struct channel_events *faulty_transport_events(const struct channel_events *events);
/* The result owns the transport, and is the engine's to close. */
struct transport *faulty_transport_wrap(struct transport *transport);
