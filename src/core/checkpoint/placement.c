#include "core/checkpoint/placement.h"

#include "base/memory.h"

#include <stdlib.h>

static struct store_ranks list_ranks(const struct color_runs *stores, uint64_t store)
{
    struct store_ranks list = {
        .ranks = memory_zeroed((size_t)color_runs_count_members(stores, store), sizeof *list.ranks)};
    for (size_t i = 0; i < stores->count; i++)
        for (int j = 0; stores->runs[i].color == store && j < stores->runs[i].count; j++)
            list.ranks[list.count++] = stores->runs[i].first + j * stores->runs[i].stride;
    return list;
}

struct placement placement_create(const struct color_runs *stores, uint64_t own_store, bool has_second_copies)
{
    struct placement placement = {.own = list_ranks(stores, own_store)};
    /* Identities are random. The stores follow each other by their lowest ranks, in a ring, so that a user
     * can tell which host has whose copies. The unsigned distance from this store's wraps round. */
    uint32_t nearest = UINT32_MAX, farthest = 0;
    uint64_t next = own_store, previous = own_store;
    for (size_t i = 0; has_second_copies && i < stores->count; i++) {
        const struct color_run *run = &stores->runs[i];
        if (run->color == own_store || (i > 0 && run->color == stores->runs[i - 1].color))
            continue;
        uint32_t distance = (uint32_t)run->first - (uint32_t)placement.own.ranks[0];
        if (distance <= nearest) {
            nearest = distance;
            next = run->color;
        }
        if (distance >= farthest) {
            farthest = distance;
            previous = run->color;
        }
    }
    if (next != own_store) {
        placement.next = list_ranks(stores, next);
        placement.previous = list_ranks(stores, previous);
    }
    return placement;
}

void placement_destroy(struct placement *placement)
{
    free(placement->own.ranks);
    free(placement->previous.ranks);
    free(placement->next.ranks);
}

static int compare_ranks(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

/* NULL if the rank is not of that store. */
static const int *find_rank(const struct store_ranks *store, int rank)
{
    return store->count ? bsearch(&rank, store->ranks, (size_t)store->count, sizeof rank, compare_ranks)
                        : NULL;
}

static int find_holder(const struct store_ranks *store, const struct store_ranks *next, int rank)
{
    const int *found = find_rank(store, rank);
    return found && next->count ? next->ranks[(found - store->ranks) % next->count] : NO_HOLDER;
}

bool placement_has_first_copy(const struct placement *placement, int rank)
{
    return find_rank(&placement->own, rank) != NULL;
}

int placement_holder_of(const struct placement *placement, int rank)
{
    return find_holder(&placement->own, &placement->next, rank);
}

int placement_holder_here(const struct placement *placement, int rank)
{
    return find_holder(&placement->previous, &placement->own, rank);
}
