#include "launcher/agent/host_topology.h"

#include "launcher/common/fatal_error.h"

#include <stdbool.h>
#include <stdlib.h>

hwloc_topology_t host_topology(void)
{
    static hwloc_topology_t topology;
    if (topology)
        return topology;
    /* Plugins take 10 ms to load, and one of them probes X displays. */
    setenv("HWLOC_PLUGINS_PATH", "/nonexistent", false);
    if (hwloc_topology_init(&topology) != 0 ||
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                               HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING |
                                               HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
        hwloc_topology_load(topology) != 0)
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot read the machine's topology");
    return topology;
}
