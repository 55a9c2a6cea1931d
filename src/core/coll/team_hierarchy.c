#include "core/coll/team_hierarchy.h"

#include "base/hash_table.h"
#include "base/memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

struct numbered_host {
    uint64_t identity;
    int number;
};

/* A table of these, in the order of the hosts' numbers, exists while a hierarchy is made. */
struct counted_host {
    struct numbered_host host;
    int leader, size;
    UT_hash_handle hh;
};

/* Consecutive ranks on one host. */
struct run {
    int first, end;
    uint64_t identity;
};

/* Start with a zeroed run. False after the last. */
static bool next_run(const struct placement *placement, struct run *run)
{
    run->first = run->end;
    if (run->first < placement->size)
        run->end += placement->host_run(placement->subject, run->first, &run->identity);
    return run->first < placement->size;
}

static struct counted_host *find_host(struct counted_host *table, uint64_t identity)
{
    struct counted_host *entry;
    HASH_FIND(hh, table, &identity, sizeof identity, entry);
    return entry;
}

static struct counted_host *count_hosts(const struct placement *placement)
{
    struct counted_host *table = NULL;
    for (struct run run = {0}; next_run(placement, &run);) {
        struct counted_host *entry = find_host(table, run.identity);
        if (!entry) {
            entry = memory_allocate(sizeof *entry);
            *entry =
                (struct counted_host){.host = {run.identity, (int)HASH_COUNT(table)}, .leader = run.first};
            HASH_ADD(hh, table, host.identity, sizeof run.identity, entry);
        }
        entry->size += run.end - run.first;
    }
    return table;
}

static enum host_layout find_layout(const struct placement *placement, struct counted_host *table)
{
    int host_count = (int)HASH_COUNT(table);
    bool has_blocks = true, is_cyclic = true;
    for (struct run run = {0}; (has_blocks || is_cyclic) && next_run(placement, &run);) {
        int number = find_host(table, run.identity)->host.number;
        has_blocks &= run.first / table->size == number && (run.end - 1) / table->size == number;
        is_cyclic &= run.end == run.first + 1 && run.first % host_count == number;
    }
    if (has_blocks)
        return LAYOUT_BLOCKS;
    return is_cyclic ? LAYOUT_CYCLIC : LAYOUT_IRREGULAR;
}

static struct team team_of_host(const struct placement *placement, const struct counted_host *host, int rank)
{
    int *members = memory_zeroed((size_t)host->size, sizeof *members);
    int count = 0;
    for (struct run run = {.end = host->leader}; count < host->size && next_run(placement, &run);)
        for (int member = run.first; run.identity == host->host.identity && member < run.end; member++)
            members[count++] = member;
    return team_of_list(members, count, rank);
}

static struct team team_of_leaders(const struct counted_host *table, const struct counted_host *own)
{
    int *leaders = memory_zeroed(HASH_COUNT(table), sizeof *leaders);
    for (const struct counted_host *entry = table; entry; entry = entry->hh.next)
        leaders[entry->host.number] = entry->leader;
    return team_of_list(leaders, (int)HASH_COUNT(table), own->leader);
}

static int compare_identities(const void *a, const void *b)
{
    uint64_t first = ((const struct numbered_host *)a)->identity;
    uint64_t second = ((const struct numbered_host *)b)->identity;
    return (first > second) - (first < second);
}

static void list_hosts(struct team_hierarchy *hierarchy, const struct counted_host *table)
{
    size_t count = HASH_COUNT(table);
    hierarchy->by_identity = memory_zeroed(count, sizeof *hierarchy->by_identity);
    hierarchy->ranks_before = memory_zeroed(count + 1, sizeof *hierarchy->ranks_before);
    for (const struct counted_host *entry = table; entry; entry = entry->hh.next) {
        int number = entry->host.number;
        hierarchy->by_identity[number] = entry->host;
        hierarchy->ranks_before[number + 1] = hierarchy->ranks_before[number] + entry->size;
    }
    qsort(hierarchy->by_identity, count, sizeof *hierarchy->by_identity, compare_identities);
}

struct team_hierarchy *team_hierarchy_create(struct placement placement, int rank)
{
    struct counted_host *table = count_hosts(&placement);
    uint64_t identity;
    placement.host_run(placement.subject, rank, &identity);
    const struct counted_host *own = find_host(table, identity);
    struct team_hierarchy *hierarchy = memory_allocate(sizeof *hierarchy);
    *hierarchy = (struct team_hierarchy){.host = team_of_host(&placement, own, rank),
                                         .leaders = team_of_leaders(table, own),
                                         .layout = find_layout(&placement, table),
                                         .placement = placement};
    for (const struct counted_host *entry = table; entry; entry = entry->hh.next)
        hierarchy->largest_host_size = MAX(hierarchy->largest_host_size, entry->size);
    if (hierarchy->layout == LAYOUT_IRREGULAR)
        list_hosts(hierarchy, table);
    HASH_DESTROY_ALL(table, free);
    return hierarchy;
}

void team_hierarchy_free(struct team_hierarchy *hierarchy)
{
    if (!hierarchy)
        return;
    free(hierarchy->host.peers);
    free(hierarchy->leaders.peers);
    free(hierarchy->by_identity);
    free(hierarchy->ranks_before);
    free(hierarchy);
}

int team_hierarchy_host_of(const struct team_hierarchy *hierarchy, int rank)
{
    if (hierarchy->layout == LAYOUT_BLOCKS)
        return rank / hierarchy->largest_host_size;
    if (hierarchy->layout == LAYOUT_CYCLIC)
        return rank % hierarchy->leaders.size;
    struct numbered_host wanted;
    hierarchy->placement.host_run(hierarchy->placement.subject, rank, &wanted.identity);
    const struct numbered_host *found = bsearch(
        &wanted, hierarchy->by_identity, (size_t)hierarchy->leaders.size, sizeof wanted, compare_identities);
    return found->number;
}

int team_hierarchy_ranks_before(const struct team_hierarchy *hierarchy, int host)
{
    int size = hierarchy->placement.size;
    int host_count = hierarchy->leaders.size;
    if (hierarchy->layout == LAYOUT_BLOCKS)
        return MIN(host * hierarchy->largest_host_size, size);
    if (hierarchy->layout == LAYOUT_CYCLIC)
        return host * (size / host_count) + MIN(host, size % host_count);
    return hierarchy->ranks_before[host];
}

int *team_hierarchy_order(const struct team_hierarchy *hierarchy)
{
    int *order = memory_zeroed((size_t)hierarchy->placement.size, sizeof *order);
    int *listed = memory_zeroed((size_t)hierarchy->leaders.size, sizeof *listed); /* by host */
    for (struct run run = {0}; next_run(&hierarchy->placement, &run);) {
        int host = team_hierarchy_host_of(hierarchy, run.first);
        for (int rank = run.first; rank < run.end; rank++)
            order[team_hierarchy_ranks_before(hierarchy, host) + listed[host]++] = rank;
    }
    free(listed);
    return order;
}
