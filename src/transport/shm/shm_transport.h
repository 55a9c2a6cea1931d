/* The transport between the processes of one host, through shared memory. */
#pragma once

#include "transport/channel.h"

/* `local_size` is how many ranks the world has on this host. The thresholds come from base/settings.h. NULL,
 * with the reason in `problem` (TRANSPORT_PROBLEM_BYTES), if it cannot be opened. */
struct transport *shm_transport_open(const struct transport_setup *setup, uint32_t local_size, char *problem);
