/* The transport of a deterministic run, in place of shared memory and libfabric. A frame is one mail
 * (base/deterministic/mailbox.h), which arrives when the schedule says, but never before an earlier one of
 * its channel. Call with the turn. */
#pragma once

#include "transport/channel.h"

/* One reaches the processes of this host, and counts as sharing memory with them. The other reaches those of
 * all other virtual hosts. Returns NULL, with errno set, if there is no descriptor for it. */
struct transport *scheduled_transport_open(const struct transport_setup *setup, bool is_within_host);
