#include "launcher/agent/cpu_layout.h"

#include "base/memory.h"
#include "launcher/common/cpu_list.h"
#include "launcher/common/text.h"

#include <limits.h>
#include <stdlib.h>

#define ANY_GROUP UINT_MAX

struct cpu {
    hwloc_obj_t object;
    unsigned group;
    bool is_taken;
};

/* The CPUs of one resource that is mapped to. Without such resources, those of one socket. */
struct cpu_group {
    unsigned free_count;
    unsigned place_count;
};

struct cpu_layout {
    hwloc_topology_t topology;
    struct binding_policy policy;
    struct cpu *cpus;
    unsigned cpu_count;
    struct cpu_group *groups;
    unsigned group_count;
    unsigned next_group;
    bool is_overloaded;
    struct byte_buffer places; /* of struct cpu_place */
};

hwloc_obj_type_t cpu_layout_type_of(enum hardware_resource resource)
{
    static const hwloc_obj_type_t types[HARDWARE_COUNT] = {
        [HARDWARE_NONE] = HWLOC_OBJ_MACHINE,    [HARDWARE_HWTHREAD] = HWLOC_OBJ_PU,
        [HARDWARE_CORE] = HWLOC_OBJ_CORE,       [HARDWARE_L1CACHE] = HWLOC_OBJ_L1CACHE,
        [HARDWARE_L2CACHE] = HWLOC_OBJ_L2CACHE, [HARDWARE_L3CACHE] = HWLOC_OBJ_L3CACHE,
        [HARDWARE_NUMA] = HWLOC_OBJ_NUMANODE,   [HARDWARE_PACKAGE] = HWLOC_OBJ_PACKAGE};
    return types[resource];
}

static hwloc_obj_t next_object(const struct cpu_layout *layout, enum hardware_resource resource,
                               hwloc_obj_t previous)
{
    return hwloc_get_next_obj_by_type(layout->topology, cpu_layout_type_of(resource), previous);
}

static char *resolve(const struct cpu_layout *layout, const char *list, struct byte_buffer *objects)
{
    bool has_cores = next_object(layout, HARDWARE_CORE, NULL) != NULL;
    enum hardware_resource kind =
        has_cores && !layout->policy.cpus_are_hwthreads ? HARDWARE_CORE : HARDWARE_HWTHREAD;
    bool exists = layout->policy.uses_kernel_numbers
                      ? cpu_list_resolve_kernel_numbers(list, layout->topology, objects)
                      : cpu_list_resolve(list, layout->topology, cpu_layout_type_of(kind), objects);
    if (exists)
        return NULL;
    return text_format("it lacks the CPUs '%.100s': the job may use %d %ss in %d sockets there", list,
                       hwloc_get_nbobjs_by_type(layout->topology, cpu_layout_type_of(kind)),
                       hardware_name(kind), hwloc_get_nbobjs_by_type(layout->topology, HWLOC_OBJ_PACKAGE));
}

static char *list_cpus(struct cpu_layout *layout, const char *list)
{
    struct byte_buffer objects = {0};
    char *problem = resolve(layout, list, &objects);
    layout->cpu_count = (unsigned)(objects.length / sizeof(hwloc_obj_t));
    layout->cpus = memory_zeroed(layout->cpu_count, sizeof *layout->cpus);
    for (unsigned i = 0; i < layout->cpu_count; i++)
        layout->cpus[i] = (struct cpu){.object = ((hwloc_obj_t *)objects.data)[i], .group = ANY_GROUP};
    byte_buffer_clear(&objects);
    return problem;
}

/* A resource that has no CPU of its own, such as the NUMA node of an accelerator's memory, makes no group. */
static void group_cpus(struct cpu_layout *layout, enum hardware_resource resource)
{
    for (hwloc_obj_t object = NULL; (object = next_object(layout, resource, object));) {
        struct cpu_group *group = &layout->groups[layout->group_count];
        for (struct cpu *cpu = layout->cpus; cpu < layout->cpus + layout->cpu_count; cpu++) {
            if (cpu->group == ANY_GROUP && hwloc_bitmap_intersects(object->cpuset, cpu->object->cpuset)) {
                cpu->group = layout->group_count;
                group->free_count++;
            }
        }
        if (group->free_count)
            layout->group_count++;
    }
}

static char *make_groups(struct cpu_layout *layout)
{
    enum hardware_resource map_to = layout->policy.map_to;
    layout->groups = memory_zeroed(layout->cpu_count + 1, sizeof *layout->groups);
    group_cpus(layout, map_to ? map_to : HARDWARE_PACKAGE);
    if (map_to && !layout->group_count)
        return text_format("it has no %s to map ranks to", hardware_name(map_to));
    group_cpus(layout, HARDWARE_NONE);
    return NULL;
}

static char *add_place_of_rank_file(struct cpu_layout *layout, const char *list)
{
    struct byte_buffer objects = {0};
    char *problem = list[0] ? resolve(layout, list, &objects) : NULL;
    struct cpu_place place = {.processors = list[0] ? hwloc_bitmap_alloc() : NULL};
    for (size_t i = 0; i < objects.length / sizeof(hwloc_obj_t); i++)
        hwloc_bitmap_or(place.processors, place.processors, ((hwloc_obj_t *)objects.data)[i]->cpuset);
    byte_buffer_append(&layout->places, &place, sizeof place);
    byte_buffer_clear(&objects);
    return problem;
}

struct cpu_layout *cpu_layout_create(hwloc_topology_t topology, const struct binding_policy *policy,
                                     const struct string_list *lists, char **problem)
{
    struct cpu_layout *layout = memory_allocate(sizeof *layout);
    *layout = (struct cpu_layout){.topology = topology, .policy = *policy};
    *problem = list_cpus(layout, policy->has_cpu_list && lists->count ? lists->items[0] : "*");
    if (!*problem)
        *problem = make_groups(layout);
    for (size_t i = 0; policy->has_rank_lists && i < lists->count && !*problem; i++)
        *problem = add_place_of_rank_file(layout, lists->items[i]);
    return *problem ? NULL : layout;
}

static unsigned count_free(const struct cpu_layout *layout, unsigned group)
{
    if (group != ANY_GROUP)
        return layout->groups[group].free_count;
    unsigned count = 0;
    for (unsigned i = 0; i < layout->group_count; i++)
        count += layout->groups[i].free_count;
    return count;
}

static void release_cpus(struct cpu_layout *layout, unsigned group)
{
    layout->is_overloaded = true;
    for (struct cpu *cpu = layout->cpus; cpu < layout->cpus + layout->cpu_count; cpu++) {
        if (cpu->is_taken && (group == ANY_GROUP || cpu->group == group)) {
            cpu->is_taken = false;
            layout->groups[cpu->group].free_count++;
        }
    }
}

static void take_cpus(struct cpu_layout *layout, unsigned group, unsigned count, hwloc_cpuset_t processors)
{
    for (struct cpu *cpu = layout->cpus; count && cpu < layout->cpus + layout->cpu_count; cpu++) {
        if (!cpu->is_taken && (group == ANY_GROUP || cpu->group == group)) {
            cpu->is_taken = true;
            layout->groups[cpu->group].free_count--;
            hwloc_bitmap_or(processors, processors, cpu->object->cpuset);
            count--;
        }
    }
}

/* ANY_GROUP if none has that many. */
static unsigned find_group_with_free(const struct cpu_layout *layout, unsigned start, unsigned count)
{
    for (unsigned i = 0; i < layout->group_count; i++) {
        unsigned group = (start + i) % layout->group_count;
        if (count_free(layout, group) >= count)
            return group;
    }
    return ANY_GROUP;
}

static unsigned choose_group_by_count(struct cpu_layout *layout, unsigned index, unsigned cpu_count)
{
    unsigned group = index / layout->policy.ranks_per_resource % layout->group_count;
    if (count_free(layout, group) < cpu_count)
        release_cpus(layout, group);
    return group;
}

static unsigned choose_group_in_turn(struct cpu_layout *layout, unsigned cpu_count)
{
    unsigned group = find_group_with_free(layout, layout->next_group, cpu_count);
    if (group == ANY_GROUP) {
        release_cpus(layout, ANY_GROUP);
        group = layout->next_group;
    }
    layout->next_group = (group + 1) % layout->group_count;
    return group;
}

/* A rank's threads share memory, so they get CPUs of several sockets only when no socket has enough. */
static unsigned choose_first_group(struct cpu_layout *layout, unsigned cpu_count)
{
    if (count_free(layout, ANY_GROUP) < cpu_count)
        release_cpus(layout, ANY_GROUP);
    /* The user's list is to be taken in its own order. */
    return layout->policy.has_cpu_list ? ANY_GROUP : find_group_with_free(layout, 0, cpu_count);
}

/* Turns the CPUs that a rank has taken into the resources that contain them, as far as the job may use them.
 */
static void widen(const struct cpu_layout *layout, hwloc_cpuset_t processors)
{
    hwloc_cpuset_t wide = hwloc_bitmap_dup(processors);
    for (hwloc_obj_t object = NULL; (object = next_object(layout, layout->policy.bind_to, object));)
        if (hwloc_bitmap_intersects(object->cpuset, processors))
            hwloc_bitmap_or(wide, wide, object->cpuset);
    for (const struct cpu *cpu = layout->cpus; cpu < layout->cpus + layout->cpu_count; cpu++)
        if (hwloc_bitmap_isincluded(cpu->object->cpuset, wide))
            hwloc_bitmap_or(processors, processors, cpu->object->cpuset);
    hwloc_bitmap_free(wide);
}

static struct cpu_place make_mapped_place(struct cpu_layout *layout, unsigned index)
{
    const struct binding_policy *policy = &layout->policy;
    unsigned cpu_count = policy->cpus_per_rank ? policy->cpus_per_rank : 1;
    unsigned group = 0;
    if (!policy->map_to)
        group = choose_first_group(layout, cpu_count);
    else if (policy->ranks_per_resource)
        group = choose_group_by_count(layout, index, cpu_count);
    else
        group = choose_group_in_turn(layout, cpu_count);
    struct cpu_place place = {.processors = hwloc_bitmap_alloc(), .is_overloaded = layout->is_overloaded};
    place.is_split = group == ANY_GROUP && !policy->has_cpu_list;
    take_cpus(layout, group, cpu_count, place.processors);
    if (policy->map_to) {
        place.resource = group;
        place.turn = layout->groups[group].place_count++;
    }
    widen(layout, place.processors);
    if (!policy->bind_to && !policy->has_cpu_list) {
        hwloc_bitmap_free(place.processors);
        place.processors = NULL;
    }
    return place;
}

/* --bind-to alone deals out the resources that it names. */
static struct cpu_place make_unmapped_place(const struct cpu_layout *layout, unsigned index)
{
    const struct binding_policy *policy = &layout->policy;
    hwloc_obj_type_t type = cpu_layout_type_of(policy->bind_to);
    int count = policy->bind_to ? hwloc_get_nbobjs_by_type(layout->topology, type) : 0;
    hwloc_cpuset_t processors = hwloc_bitmap_alloc();
    for (unsigned i = 0; count > 0 && i < policy->bind_count && i < (unsigned)count; i++) {
        unsigned number = (unsigned)(((uint64_t)index * policy->bind_count + i) % (unsigned)count);
        hwloc_bitmap_or(processors, processors,
                        hwloc_get_obj_by_type(layout->topology, type, number)->cpuset);
    }
    if (!hwloc_bitmap_iszero(processors))
        return (struct cpu_place){.processors = processors};
    hwloc_bitmap_free(processors);
    return (struct cpu_place){0};
}

struct cpu_place cpu_layout_place(struct cpu_layout *layout, unsigned index)
{
    for (unsigned next = (unsigned)(layout->places.length / sizeof(struct cpu_place)); next <= index;
         next++) {
        struct cpu_place place = {0};
        if (!layout->policy.has_rank_lists)
            place = binding_policy_maps(&layout->policy) ? make_mapped_place(layout, next)
                                                         : make_unmapped_place(layout, next);
        byte_buffer_append(&layout->places, &place, sizeof place);
    }
    return ((const struct cpu_place *)layout->places.data)[index];
}

struct host_capacity cpu_layout_capacity(struct cpu_layout *layout)
{
    const struct binding_policy *policy = &layout->policy;
    bool needs_cpus = policy->bind_to || policy->cpus_per_rank || policy->has_cpu_list;
    struct host_capacity capacity = {.resources = policy->map_to ? layout->group_count : 1,
                                     .is_limited =
                                         binding_policy_maps(policy) && needs_cpus && !policy->may_overload};
    while (capacity.is_limited) {
        struct cpu_place place = cpu_layout_place(layout, capacity.ranks);
        if (place.is_overloaded)
            break;
        capacity.ranks++;
        if (!place.is_split)
            capacity.unsplit_ranks++;
    }
    return capacity;
}
