#include "launcher/agent/cpu_binding.h"

#include "base/settings.h"
#include "launcher/common/fatal_error.h"

#include <hwloc/glibc-sched.h>

hwloc_topology_t cpu_binding_topology(void)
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

bool cpu_binding_choose(unsigned index, cpu_set_t *processors)
{
    static const hwloc_obj_type_t types[] = {[BIND_HWTHREAD] = HWLOC_OBJ_PU,
                                             [BIND_CORE] = HWLOC_OBJ_CORE,
                                             [BIND_L3CACHE] = HWLOC_OBJ_L3CACHE,
                                             [BIND_NUMA] = HWLOC_OBJ_NUMANODE,
                                             [BIND_SOCKET] = HWLOC_OBJ_PACKAGE};
    if (settings.bind_to == BIND_NONE)
        return false;
    hwloc_topology_t topology = cpu_binding_topology();
    int count = hwloc_get_nbobjs_by_type(topology, types[settings.bind_to]);
    if (count <= 0)
        return false;
    hwloc_obj_t place = hwloc_get_obj_by_type(topology, types[settings.bind_to], index % (unsigned)count);
    hwloc_cpuset_to_glibc_sched_affinity(topology, place->cpuset, processors, sizeof *processors);
    return CPU_COUNT(processors) > 0;
}
