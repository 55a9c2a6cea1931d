#include "launcher/common/cpu_list.h"

#include "base/memory.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define RANGE "[0-9]{1,6}(-[0-9]{1,6})?"
#define PART "([Ss]?[0-9]{1,6}:)?(\\*|" RANGE "(," RANGE ")*)"

bool cpu_list_is_valid(const char *list)
{
    static regex_t pattern;
    static bool is_compiled;
    if (!is_compiled)
        is_compiled = regcomp(&pattern, "^" PART "(;" PART ")*$", REG_EXTENDED | REG_NOSUB) == 0;
    return is_compiled && regexec(&pattern, list, 0, NULL, 0) == 0;
}

struct resolution {
    hwloc_topology_t topology;
    hwloc_obj_type_t cpu_type;
    hwloc_bitmap_t seen;
    struct byte_buffer *cpus;
};

static bool add_range(struct resolution *resolution, hwloc_const_cpuset_t within, const char *range)
{
    int count = hwloc_get_nbobjs_inside_cpuset_by_type(resolution->topology, within, resolution->cpu_type);
    const char *dash = strchr(range, '-');
    int first = atoi(range);
    int last = dash ? atoi(dash + 1) : first;
    if (range[0] == '*')
        last = count - 1;
    if (first > last || last >= count)
        return false;
    for (int i = first; i <= last; i++) {
        hwloc_obj_t cpu = hwloc_get_obj_inside_cpuset_by_type(resolution->topology, within,
                                                              resolution->cpu_type, (unsigned)i);
        if (!hwloc_bitmap_isset(resolution->seen, cpu->logical_index))
            byte_buffer_append(resolution->cpus, &cpu, sizeof(hwloc_obj_t));
        hwloc_bitmap_set(resolution->seen, cpu->logical_index);
    }
    return true;
}

static bool add_part(struct resolution *resolution, char *part)
{
    hwloc_obj_t within = hwloc_get_root_obj(resolution->topology);
    if (strchr(part, ':')) {
        const char *socket = strsep(&part, ":");
        within = hwloc_get_obj_by_type(resolution->topology, HWLOC_OBJ_PACKAGE,
                                       (unsigned)atoi(socket + strspn(socket, "Ss")));
    }
    bool exists = within != NULL;
    while (part && exists)
        exists = add_range(resolution, within->cpuset, strsep(&part, ","));
    return exists;
}

bool cpu_list_resolve(const char *list, hwloc_topology_t topology, hwloc_obj_type_t cpu_type,
                      struct byte_buffer *cpus)
{
    struct resolution resolution = {topology, cpu_type, hwloc_bitmap_alloc(), cpus};
    char *copy = memory_copy_string(list);
    bool exists = true;
    for (char *rest = copy; rest && exists;)
        exists = add_part(&resolution, strsep(&rest, ";"));
    free(copy);
    hwloc_bitmap_free(resolution.seen);
    return exists;
}

bool cpu_list_resolve_kernel_numbers(const char *list, hwloc_topology_t topology, struct byte_buffer *cpus)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    hwloc_bitmap_t numbers = hwloc_bitmap_dup(all);
    bool is_read = strcmp(list, "*") == 0 || hwloc_bitmap_list_sscanf(numbers, list) == 0;
    bool exists = is_read && !hwloc_bitmap_iszero(numbers) && hwloc_bitmap_isincluded(numbers, all);
    for (int number = -1; exists && (number = hwloc_bitmap_next(numbers, number)) >= 0;) {
        hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(topology, (unsigned)number);
        byte_buffer_append(cpus, &cpu, sizeof(hwloc_obj_t));
    }
    hwloc_bitmap_free(numbers);
    return exists;
}
