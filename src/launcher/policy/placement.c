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
    uint64_t room; /* the sum of room_on */
    const struct rank_mapping *mapping;
};

static unsigned lesser(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static unsigned count_resources(const struct host_entry *host)
{
    return host->capacity.resources ? host->capacity.resources : 1;
}

/* Its slots, as far as it has CPUs for them. */
static unsigned count_usable_slots(const struct host_entry *host)
{
    return host->capacity.is_limited ? lesser(host->slots, host->capacity.ranks) : host->slots;
}

/* What ppr or -ppn gives the host, whatever its slots; 0 without them. */
static unsigned fixed_share(const struct host_entry *host, const struct rank_mapping *mapping)
{
    if (mapping->per_host && !mapping->spreads)
        return mapping->per_host;
    uint64_t share = (uint64_t)mapping->binding.ranks_per_resource * count_resources(host);
    return share > WORLD_SIZE_LIMIT ? WORLD_SIZE_LIMIT + 1 : (unsigned)share;
}

static unsigned times_filled(const struct host_entry *host, const struct rank_mapping *mapping)
{
    unsigned share = mapping->per_host ? mapping->per_host : fixed_share(host, mapping);
    if (!share)
        share = mapping->spans ? count_resources(host) : count_usable_slots(host);
    return host->used / (share ? share : 1);
}

/* A host that has none left is passed over while another has some. */
static unsigned room_on(const struct host_entry *host, const struct rank_mapping *mapping)
{
    unsigned limit = host->capacity.is_limited ? host->capacity.ranks : UINT32_MAX;
    if (mapping->spans || mapping->oversubscription == OVERSUBSCRIBE_NEVER)
        limit = count_usable_slots(host);
    if (host->max_slots)
        limit = lesser(limit, host->max_slots);
    return fixed_share(host, mapping) || host->used > limit ? 0 : limit - host->used;
}

static unsigned choose_host(const struct host_list *hosts, struct host_rotation *rotation)
{
    for (;;) {
        for (; rotation->position < rotation->count; rotation->position++) {
            unsigned index = rotation->hosts[rotation->position];
            const struct host_entry *host = &hosts->entries[index];
            bool is_passed_over = rotation->room && !room_on(host, rotation->mapping);
            if (is_passed_over || times_filled(host, rotation->mapping) > rotation->round)
                continue;
            /* The hosts that were passed over are then filled the fewest times. */
            if (rotation->room && --rotation->room == 0) {
                rotation->round = 0;
                rotation->position = 0;
            }
            return index;
        }
        rotation->round++;
        rotation->position = 0;
    }
}

/* How many ranks in a row a host gets when the ranks go round the hosts, of the `count` that it has. */
static unsigned count_ranks_in_a_row(const struct host_entry *host, const struct binding_policy *binding,
                                     unsigned count)
{
    if (binding->ranking == RANK_BY_NODE)
        return 1;
    if (binding->ranking != RANK_BY_SPAN)
        return count;
    unsigned on_each = binding->ranks_per_resource ? binding->ranks_per_resource : 1;
    return lesser(count_resources(host), (count + on_each - 1) / on_each);
}

/* Puts the hosts of one program's ranks in the order of the ranking. */
static void order_by_ranking(const struct host_list *hosts, const struct binding_policy *binding,
                             uint32_t *placement, unsigned size)
{
    struct share {
        uint32_t host;
        unsigned left;
        unsigned in_a_row;
    } *shares = memory_zeroed(hosts->count, sizeof *shares);
    for (unsigned rank = 0; rank < size; rank++)
        shares[placement[rank]].left++;
    for (unsigned i = 0; i < hosts->count; i++) {
        shares[i].host = i;
        shares[i].in_a_row = count_ranks_in_a_row(&hosts->entries[i], binding, shares[i].left);
    }
    for (unsigned share_count = hosts->count; share_count;) {
        unsigned kept = 0;
        for (unsigned i = 0; i < share_count; i++) {
            for (unsigned n = lesser(shares[i].in_a_row, shares[i].left); n; n--) {
                *placement++ = shares[i].host;
                shares[i].left--;
            }
            if (shares[i].left)
                shares[kept++] = shares[i];
        }
        share_count = kept;
    }
    free(shares);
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

static void follow_assignments(struct host_list *hosts, const struct rank_assignment *assignments,
                               uint32_t *placement, uint64_t size)
{
    for (uint64_t rank = 0; rank < size; rank++) {
        placement[rank] = assignments[rank].host;
        hosts->entries[placement[rank]].used++;
    }
}

char *placement_choose_hosts(struct host_list *hosts, const struct launch_plan *plan,
                             struct rank_mapping mapping, uint32_t *placement)
{
    if (mapping.assignments) {
        follow_assignments(hosts, mapping.assignments, placement, launch_plan_size(plan));
        return NULL;
    }
    bool *allowed = memory_zeroed(hosts->count, sizeof *allowed);
    unsigned placed = 0;
    unsigned *indices = memory_zeroed(hosts->count, sizeof *indices);
    char *problem = NULL;
    for (size_t i = 0; i < plan->count && !problem; i++) {
        problem = find_allowed(hosts, plan->applications[i].hosts, allowed);
        struct host_rotation rotation = {.hosts = indices, .round = UINT32_MAX, .mapping = &mapping};
        for (unsigned index = 0; index < hosts->count; index++) {
            if (!allowed[index] || !hosts->entries[index].slots)
                continue;
            indices[rotation.count++] = index;
            unsigned times = times_filled(&hosts->entries[index], &mapping);
            rotation.room += room_on(&hosts->entries[index], &mapping);
            rotation.round = times < rotation.round ? times : rotation.round;
        }
        if (!problem && rotation.count == 0)
            problem = text_format("the hosts for %s are lost", plan->applications[i].command.items[0]);
        for (unsigned n = 0; n < plan->applications[i].count && !problem; n++) {
            placement[placed] = choose_host(hosts, &rotation);
            hosts->entries[placement[placed++]].used++;
        }
        unsigned count = plan->applications[i].count;
        if (!problem && mapping.binding.ranking != RANK_AS_MAPPED)
            order_by_ranking(hosts, &mapping.binding, placement + placed - count, count);
    }
    while (problem && placed)
        hosts->entries[placement[--placed]].used--;
    free(indices);
    free(allowed);
    return problem;
}

uint64_t placement_count_ranks(const struct host_list *hosts, const struct rank_mapping *mapping)
{
    if (mapping->assignments)
        return mapping->assignment_count;
    uint64_t count = 0;
    for (const struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++)
        if (host->slots)
            count += fixed_share(host, mapping) ? fixed_share(host, mapping) : count_usable_slots(host);
    return count;
}

static char *check_host(const struct host_entry *host, const struct rank_mapping *mapping)
{
    if (mapping->oversubscription == OVERSUBSCRIBE_NEVER && host->used > host->slots)
        return text_format("host %s would have %u ranks in its %u slots, which NOOVERSUBSCRIBE forbids",
                           host->name, host->used, host->slots);
    bool needs_own_cpus = mapping->binding.cpus_per_rank && mapping->oversubscription != OVERSUBSCRIBE_ALWAYS;
    if (needs_own_cpus && host->capacity.is_limited && host->used > host->capacity.ranks)
        return text_format("host %s can give %u %ss each to %u ranks under this mapping, and would have %u; "
                           "--oversubscribe lets them share",
                           host->name, mapping->binding.cpus_per_rank,
                           mapping->binding.cpus_are_hwthreads ? "hwthread" : "core", host->capacity.ranks,
                           host->used);
    return NULL;
}

/* Another host's CPUs are better than those of several sockets, if the ranks can all do without. */
static void avoid_split_ranks(struct host_list *hosts, const struct rank_mapping *mapping, uint64_t size)
{
    uint64_t room = 0;
    for (const struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++)
        if (!fixed_share(host, mapping))
            room += lesser(host->slots, host->capacity.unsplit_ranks);
    for (unsigned i = 0; room >= size && i < hosts->count; i++)
        hosts->entries[i].capacity.ranks = hosts->entries[i].capacity.unsplit_ranks;
}

char *placement_settle(struct host_list *hosts, const struct launch_plan *plan,
                       const struct rank_mapping *mapping)
{
    if (mapping->counts_ranks) {
        uint64_t count = placement_count_ranks(hosts, mapping);
        if (count > WORLD_SIZE_LIMIT)
            return text_format("a job has at most %d ranks, and the hosts take more; use -n",
                               WORLD_SIZE_LIMIT);
        plan->applications[0].count = count ? (unsigned)count : 1;
    }
    if (!mapping->binding.cpus_per_rank && mapping->oversubscription != OVERSUBSCRIBE_NEVER)
        return NULL;
    avoid_split_ranks(hosts, mapping, launch_plan_size(plan));
    uint32_t *placement = memory_zeroed(launch_plan_size(plan), sizeof *placement);
    char *problem = placement_choose_hosts(hosts, plan, *mapping, placement);
    free(placement);
    for (struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++) {
        if (!problem)
            problem = check_host(host, mapping);
        host->used = 0;
    }
    return problem;
}
