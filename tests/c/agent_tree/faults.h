/* The seeded faults of hosts, of links and of the front end. */
#pragma once

#include "simulation.h"

void reset_uplink(uint32_t host);
void freeze(uint32_t host, int64_t until);
void inject_fault(void);
