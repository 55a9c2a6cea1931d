/* The drops, delays, cuts and partitions that are in force, and what they do to a message. The faults must
 * outlast the process. Any thread may call. */
#pragma once

#include "base/fault.h"

struct network_endpoint {
    struct process_id id;
    uint64_t host;
};

/* The fault has fired at `origin`, and lasts from now. Its ranges of ranks are of `world`. */
void network_faults_begin(const struct fault *fault, struct network_endpoint origin, uint64_t world);
bool network_faults_are_in_force(void);

/* How long to hold back a datagram of the control plane; NEVER drops it. */
int64_t network_faults_datagram_delay(struct process_id peer, bool outgoing);
/* When a frame that is sent to the peer now may leave: 0 for at once, or NEVER. */
int64_t network_faults_frame_release(struct network_endpoint peer);
