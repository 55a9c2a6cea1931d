/* All that one process needs in order to reach and to monitor another; MPICH calls this a business card. The
 * ranks of a world exchange theirs through the launcher. Those of other worlds come in the names of ports and
 * in connect messages. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"

/* It is sent as it is, and holds the key of its world, so it is a secret. */
struct process_address {
    struct contact contact; /* for the transports */
    struct member member;   /* for the control plane */
    uint64_t job;
    uint64_t termination; /* enum termination_cause, as far as the sender knew */
};

struct process_address process_address_of(const struct process *process);

/* Makes the process reachable at this address. */
void process_address_assign(struct process *process, const struct process_address *address);

/* For an address that another process has sent. Returns a reference. */
struct process *process_address_resolve(const struct process_address *address);
