/* The part of this machine that the agent may use. Only the main thread may call this. */
#pragma once

#include <hwloc.h>

/* Read on first use, with none of hwloc's plugins, and kept. */
hwloc_topology_t host_topology(void);
