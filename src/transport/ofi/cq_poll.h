/* Reads libfabric's completion queues, and runs each operation's `complete`. No event of the channel is
 * raised. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

/* True if it found the queue empty. */
bool cq_poll_domain(struct ofi_transport *ofi, struct ofi_domain *domain);

static inline bool cq_poll(struct ofi_transport *ofi)
{
    return cq_poll_domain(ofi, &ofi->provider.main);
}

/* Takes the completions of sends that the kernel has accepted at once, where that costs no system call. */
void cq_poll_sends(struct ofi_transport *ofi);
/* Call before anything else that lets the provider look at its sockets. */
void cq_poll_clear_errors(const struct ofi_transport *ofi);
