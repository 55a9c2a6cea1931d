#include "launcher/policy/placement.h"

#include "base/memory.h"
#include "launcher/common/text.h"

#include <stdlib.h>

/* Walks round the allowed hosts. Each rank goes to the first of those that have been filled the fewest times.
 */
struct host_rotation {
    unsigned *hosts; /* indices */
    unsigned count;
    unsigned position;
    /* Hosts before `position` have been filled more often than this, and no host less often. */
    unsigned round;
    struct rank_mapping mapping;
};

static unsigned times_filled(const struct host_entry *host, struct rank_mapping mapping)
{
    return host->used / (mapping.per_host ? mapping.per_host : host->slots);
}

static unsigned choose_host(const struct host_list *hosts, struct host_rotation *rotation)
{
    for (;;) {
        for (; rotation->position < rotation->count; rotation->position++) {
            unsigned index = rotation->hosts[rotation->position];
            if (times_filled(&hosts->entries[index], rotation->mapping) <= rotation->round)
                return index;
        }
        rotation->round++;
        rotation->position = 0;
    }
}

static char *find_allowed(const struct host_list *hosts, const char *names, bool *allowed)
{
    struct host_list wanted = {0};
    char *problem = names ? host_list_add_names(&wanted, names) : NULL;
    for (unsigned i = 0; i < hosts->count; i++)
        allowed[i] = !names;
    for (unsigned i = 0; i < wanted.count && !problem; i++) {
        int index = host_list_find(hosts, wanted.entries[i].name);
        if (index < 0)
            problem = text_format("%s is not among the job's hosts", wanted.entries[i].name);
        else
            allowed[index] = true;
    }
    host_list_clear(&wanted);
    return problem;
}

char *placement_choose_hosts(struct host_list *hosts, const struct launch_plan *plan,
                             struct rank_mapping mapping, uint32_t *placement)
{
    bool *allowed = memory_zeroed(hosts->count, sizeof *allowed);
    unsigned placed = 0;
    unsigned *indices = memory_zeroed(hosts->count, sizeof *indices);
    char *problem = NULL;
    for (size_t i = 0; i < plan->count && !problem; i++) {
        problem = find_allowed(hosts, plan->applications[i].hosts, allowed);
        struct host_rotation rotation = {.hosts = indices, .round = UINT32_MAX, .mapping = mapping};
        for (unsigned index = 0; index < hosts->count; index++) {
            if (!allowed[index] || !hosts->entries[index].slots)
                continue;
            indices[rotation.count++] = index;
            unsigned times = times_filled(&hosts->entries[index], mapping);
            rotation.round = times < rotation.round ? times : rotation.round;
        }
        if (!problem && rotation.count == 0)
            problem = text_format("the hosts for %s are lost", plan->applications[i].command.items[0]);
        for (unsigned n = 0; n < plan->applications[i].count && !problem; n++) {
            placement[placed] = choose_host(hosts, &rotation);
            hosts->entries[placement[placed++]].used++;
        }
    }
    while (problem && placed)
        hosts->entries[placement[--placed]].used--;
    free(indices);
    free(allowed);
    return problem;
}
