/* The key ifhn= of a host file, which names the address of a host by which the others are to reach it. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Makes it the address on which this host's ranks listen. Returns NULL, or a line that says why not, which
 * the caller frees. */
char *ifhn_address_choose(void);
