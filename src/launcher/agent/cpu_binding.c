#include "launcher/agent/cpu_binding.h"

#include "base/memory.h"
#include "launcher/agent/cpu_layout.h"
#include "launcher/agent/host_topology.h"
#include "launcher/common/text.h"
#include "launcher/scheduler/slurm_task.h"

#include <hwloc/glibc-sched.h>
#include <string.h>
#include <utlist.h>

static bool is_configured;
static struct binding_policy policy;
static struct string_list cpu_lists;
static struct cpu_layout *layout; /* NULL unless it is configured */

void cpu_binding_configure(const char *payload, size_t bytes)
{
    is_configured = true;
    memcpy(&policy, payload, sizeof policy);
    for (const char *list = payload + sizeof policy; list < payload + bytes; list += strlen(list) + 1)
        string_list_add(&cpu_lists, list);
}

static void print_line(char *line)
{
    agent_send((struct agent_message){.type = AGENT_PRINT}, line, strlen(line));
    free(line);
}

static unsigned count_resources(enum hardware_resource resource)
{
    int count = hwloc_get_nbobjs_by_type(host_topology(), cpu_layout_type_of(resource));
    return count > 0 ? (unsigned)count : 0;
}

char *cpu_binding_open(struct host_capacity *capacity)
{
    if (!is_configured)
        return NULL;
    if (policy.follows_slurm)
        slurm_task_bind(&policy, count_resources(HARDWARE_CORE), count_resources(HARDWARE_HWTHREAD));
    char *problem = NULL;
    layout = cpu_layout_create(host_topology(), &policy, &cpu_lists, &problem);
    if (!layout)
        return problem;
    if (!count_resources(policy.bind_to))
        print_line(text_format("host %s has no %s to bind ranks to", agent.setup.name,
                               hardware_name(policy.bind_to)));
    *capacity = cpu_layout_capacity(layout);
    return NULL;
}

static int compare_numbers(unsigned a, unsigned b)
{
    return (a > b) - (a < b);
}

static int compare_by_ranking(const void *left, const void *right)
{
    unsigned a_index = ((const struct rank_place *)left)->index;
    unsigned b_index = ((const struct rank_place *)right)->index;
    struct cpu_place a = cpu_layout_place(layout, a_index);
    struct cpu_place b = cpu_layout_place(layout, b_index);
    bool goes_round = policy.ranking == RANK_BY_RESOURCE || policy.ranking == RANK_BY_SPAN;
    if (goes_round && a.turn != b.turn)
        return compare_numbers(a.turn, b.turn);
    if ((goes_round || policy.ranking == RANK_BY_FILL) && a.resource != b.resource)
        return compare_numbers(a.resource, b.resource);
    return compare_numbers(a_index, b_index);
}

/* Virtual hosts share this machine's processors, so the places of each follow those of the hosts before it.
 */
static unsigned find_first_place(const struct local_world *world)
{
    unsigned live_count = 0;
    const struct local_rank *child;
    DL_COUNT(agent.children, child, live_count);
    if (!agent.setup.is_virtual || policy.has_rank_lists || world->setup.machine_base < live_count)
        return 0;
    return world->setup.machine_base - live_count;
}

static void take_free_places(const struct local_world *world, struct rank_place *places, unsigned count)
{
    hwloc_bitmap_t taken = hwloc_bitmap_alloc();
    const struct local_rank *child;
    DL_FOREACH (agent.children, child)
        if (child->place.is_bound)
            hwloc_bitmap_set(taken, child->place.index);
    int index = (int)find_first_place(world) - 1;
    for (unsigned i = 0; i < count; i++) {
        index = hwloc_bitmap_next_unset(taken, index);
        places[i].index = (uint32_t)index;
    }
    hwloc_bitmap_free(taken);
    if (policy.is_binding_optional && cpu_layout_place(layout, (unsigned)index).is_overloaded)
        return;
    for (unsigned i = 0; i < count; i++)
        places[i].is_bound = cpu_layout_place(layout, places[i].index).processors != NULL;
}

static unsigned count_local_ranks(const struct local_world *world, uint32_t first, uint32_t count)
{
    unsigned local_count = 0;
    for (uint32_t rank = first; rank < first + count; rank++)
        if (world->hosts[rank] == agent.setup.index)
            local_count++;
    return local_count;
}

struct rank_place *cpu_binding_choose_places(const struct local_world *world, const struct launch_plan *plan)
{
    unsigned count = world->local_size;
    struct rank_place *places = memory_zeroed(count, sizeof *places);
    if (!layout || !count || (policy.binds_only_first_world && !world->setup.is_first))
        return places;
    take_free_places(world, places, count);
    /* Each program is ranked by itself. */
    struct rank_place *next = places;
    uint32_t rank = 0;
    for (size_t i = 0; i < plan->count; i++) {
        unsigned local_count = count_local_ranks(world, rank, plan->applications[i].count);
        qsort(next, local_count, sizeof *next, compare_by_ranking);
        next += local_count;
        rank += plan->applications[i].count;
    }
    return places;
}

/* With hwloc's variable a user tries a placement for another machine. */
static bool is_trial(void)
{
    const char *is_this_system = getenv("HWLOC_THISSYSTEM");
    return is_this_system && strcmp(is_this_system, "0") == 0;
}

cpu_set_t *cpu_binding_mask(const struct local_rank *child, size_t *bytes)
{
    if (!child->place.is_bound || is_trial())
        return NULL;
    hwloc_const_cpuset_t processors = cpu_layout_place(layout, child->place.index).processors;
    *bytes = CPU_ALLOC_SIZE((size_t)hwloc_bitmap_last(processors) + 1);
    cpu_set_t *mask = memory_allocate(*bytes);
    hwloc_cpuset_to_glibc_sched_affinity(host_topology(), processors, mask, *bytes);
    return mask;
}

/* Such as "0-3,8". */
static char *list_bits(hwloc_const_bitmap_t bits)
{
    size_t bytes = (size_t)hwloc_bitmap_list_snprintf(NULL, 0, bits) + 1;
    char *text = memory_zeroed(bytes, 1);
    hwloc_bitmap_list_snprintf(text, bytes, bits);
    return text;
}

static char *list_logical_numbers(hwloc_const_cpuset_t processors, hwloc_obj_type_t type)
{
    hwloc_bitmap_t numbers = hwloc_bitmap_alloc();
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_covering_cpuset_by_type(host_topology(), processors, type, object));)
        hwloc_bitmap_set(numbers, object->logical_index);
    char *text = list_bits(numbers);
    hwloc_bitmap_free(numbers);
    return text;
}

void cpu_binding_report(const struct local_rank *child)
{
    if (!policy.reports)
        return;
    const char *kind = child->world->setup.is_first ? "rank" : "spawned rank";
    unsigned rank = (unsigned)child->id.rank;
    if (!child->place.is_bound) {
        print_line(text_format("%s %u on %s is not bound", kind, rank, agent.setup.name));
        return;
    }
    hwloc_const_cpuset_t processors = cpu_layout_place(layout, child->place.index).processors;
    char *sockets = list_logical_numbers(processors, HWLOC_OBJ_PACKAGE);
    char *cores = list_logical_numbers(processors, HWLOC_OBJ_CORE);
    char *numbers = list_bits(processors);
    print_line(text_format("%s %u on %s %s bound to socket %s, core %s, processor %s", kind, rank,
                           agent.setup.name, is_trial() ? "would be" : "is", sockets, cores, numbers));
    free(sockets);
    free(cores);
    free(numbers);
}
