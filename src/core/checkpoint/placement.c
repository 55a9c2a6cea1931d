#include "core/checkpoint/placement.h"

#include "base/memory.h"

#include <stdlib.h>

static int compare_by_store(const void *left, const void *right, void *table)
{
    const struct placement *placements = table;
    int first = *(const int *)left;
    int second = *(const int *)right;
    if (placements[first].store != placements[second].store)
        return placements[first].store < placements[second].store ? -1 : 1;
    return first - second;
}

/* The ranks of one store, in ascending order. */
struct store_ranks {
    const int *ranks;
    int count;
};

static int compare_by_lowest_rank(const void *left, const void *right)
{
    return ((const struct store_ranks *)left)->ranks[0] - ((const struct store_ranks *)right)->ranks[0];
}

void placement_choose_holders(struct placement *placements, int rank_count)
{
    int *ranks = memory_zeroed((size_t)rank_count, sizeof *ranks);
    for (int rank = 0; rank < rank_count; rank++)
        ranks[rank] = rank;
    qsort_r(ranks, (size_t)rank_count, sizeof *ranks, compare_by_store, placements);

    struct store_ranks *stores = memory_zeroed((size_t)rank_count, sizeof *stores);
    int store_count = 0;
    for (int i = 0; i < rank_count; i++) {
        if (i == 0 || placements[ranks[i]].store != placements[ranks[i - 1]].store)
            stores[store_count++].ranks = &ranks[i];
        stores[store_count - 1].count++;
    }
    /* Identities are random. In this order a user can tell which host has whose copies. */
    qsort(stores, (size_t)store_count, sizeof *stores, compare_by_lowest_rank);

    for (int store = 0; store < store_count; store++) {
        const struct store_ranks *next = &stores[(store + 1) % store_count];
        for (int i = 0; i < stores[store].count; i++)
            placements[stores[store].ranks[i]].holder =
                store_count > 1 ? next->ranks[i % next->count] : NO_HOLDER;
    }
    free(stores);
    free(ranks);
}
