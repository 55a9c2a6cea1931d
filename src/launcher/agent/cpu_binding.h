/* Where on this machine a rank may run. */
#pragma once

#include <hwloc.h>
#include <sched.h>
#include <stdbool.h>

/* Read on first use, with none of hwloc's plugins. */
hwloc_topology_t cpu_binding_topology(void);
/* The processors for the machine's nth rank under --bind-to. False if it is not to be bound. */
bool cpu_binding_choose(unsigned index, cpu_set_t *processors);
