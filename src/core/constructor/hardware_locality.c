#include "core/constructor/hardware_locality.h"

#include "base/locality.h"

#include <hwloc.h>
#include <string.h>

static hwloc_topology_t load_topology(void)
{
    static hwloc_topology_t topology;
    if (!topology && hwloc_topology_init(&topology) == 0 && hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        topology = NULL;
    }
    return topology;
}

static int find_enclosing_resource(hwloc_topology_t topology, int depth, hwloc_const_bitmap_t binding)
{
    hwloc_obj_t resource = hwloc_get_next_obj_by_depth(topology, depth, NULL);
    while (resource) {
        /* Its first processor names it. Logical indices count only what this process may use, and so differ
         * between cgroups. */
        if (resource->cpuset && hwloc_bitmap_isincluded(binding, resource->cpuset))
            return hwloc_bitmap_first(resource->complete_cpuset);
        resource = hwloc_get_next_obj_by_depth(topology, depth, resource);
    }
    return -1;
}

int hardware_locate(const char *type)
{
    static const char scheme[] = "hwloc://";
    if (strncmp(type, scheme, strlen(scheme)) == 0)
        type += strlen(scheme);
    if (strcasecmp(type, "hwthread") == 0)
        type = "PU";
    hwloc_topology_t topology = load_topology();
    int depth;
    if (!topology || hwloc_type_sscanf_as_depth(type, NULL, topology, &depth) != 0)
        return -1;
    int index = -1;
    hwloc_bitmap_t binding = hwloc_bitmap_alloc();
    if (binding && hwloc_get_cpubind(topology, binding, HWLOC_CPUBIND_PROCESS) == 0)
        index = find_enclosing_resource(topology, depth, binding);
    hwloc_bitmap_free(binding);
    return index;
}

uint32_t hardware_locality_of(hwloc_topology_t topology, hwloc_const_bitmap_t binding)
{
    int cache = -1;
    /* The outermost cache is the last one on the way up. */
    for (hwloc_obj_t each = hwloc_get_obj_covering_cpuset(topology, binding); each; each = each->parent)
        if (hwloc_obj_type_is_dcache(each->type))
            cache = hwloc_bitmap_first(each->complete_cpuset);
    return locality_of(find_enclosing_resource(topology, HWLOC_TYPE_DEPTH_NUMANODE, binding), cache);
}

uint32_t hardware_own_locality(void)
{
    hwloc_topology_t topology = load_topology();
    hwloc_bitmap_t binding = hwloc_bitmap_alloc();
    uint32_t locality = 0;
    if (topology && binding && hwloc_get_cpubind(topology, binding, HWLOC_CPUBIND_PROCESS) == 0)
        locality = hardware_locality_of(topology, binding);
    hwloc_bitmap_free(binding);
    return locality;
}
