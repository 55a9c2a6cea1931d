#include "ft/protocol/rank_set.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* The index of the first run that ends after the rank. */
static uint32_t locate(const struct rank_set *set, uint32_t rank)
{
    uint32_t low = 0, high = set->run_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (set->runs[middle].end > rank)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Puts `count` runs in the place of those in [from, to). */
static void splice(struct rank_set *set, uint32_t from, uint32_t to, const struct rank_range *runs,
                   uint32_t count)
{
    for (uint32_t i = from; i < to; i++)
        set->total -= set->runs[i].end - set->runs[i].first;
    if (count > to - from)
        set->runs = memory_resize(set->runs, set->run_count + count, sizeof *runs);
    memmove(set->runs + from + count, set->runs + to, (set->run_count - to) * sizeof *runs);
    set->run_count += count - (to - from);
    for (uint32_t i = 0; i < count; i++) {
        set->runs[from + i] = runs[i];
        set->total += runs[i].end - runs[i].first;
    }
}

void rank_set_add(struct rank_set *set, uint32_t first, uint32_t end)
{
    if (first >= end)
        return;
    struct rank_range merged = {first, end};
    uint32_t from = first ? locate(set, first - 1) : 0, to = from;
    for (; to < set->run_count && set->runs[to].first <= end; to++) {
        merged.first = set->runs[to].first < merged.first ? set->runs[to].first : merged.first;
        merged.end = set->runs[to].end > merged.end ? set->runs[to].end : merged.end;
    }
    splice(set, from, to, &merged, 1);
}

void rank_set_remove(struct rank_set *set, uint32_t rank)
{
    if (!rank_set_contains(set, rank))
        return;
    uint32_t index = locate(set, rank), count = 0;
    struct rank_range old = set->runs[index], rest[2];
    if (old.first < rank)
        rest[count++] = (struct rank_range){old.first, rank};
    if (rank + 1 < old.end)
        rest[count++] = (struct rank_range){rank + 1, old.end};
    splice(set, index, index + 1, rest, count);
}

void rank_set_clear(struct rank_set *set)
{
    free(set->runs);
    *set = (struct rank_set){0};
}

uint32_t rank_set_next_inside(const struct rank_set *set, uint32_t from)
{
    uint32_t index = locate(set, from);
    if (index == set->run_count)
        return RANK_NONE;
    return set->runs[index].first > from ? set->runs[index].first : from;
}

uint32_t rank_set_next_outside(const struct rank_set *set, uint32_t from)
{
    uint32_t index = locate(set, from);
    return index < set->run_count && set->runs[index].first <= from ? set->runs[index].end : from;
}

uint32_t rank_set_previous_outside(const struct rank_set *set, uint32_t from)
{
    uint32_t index = locate(set, from);
    return index < set->run_count && set->runs[index].first <= from ? set->runs[index].first - 1 : from;
}

struct rank_range rank_set_next_gap(const struct rank_set *set, uint32_t from, uint32_t end)
{
    uint32_t first = rank_set_next_outside(set, from);
    if (first >= end)
        return (struct rank_range){end, end};
    uint32_t next = rank_set_next_inside(set, first);
    return (struct rank_range){first, next < end ? next : end};
}
