/* A set of ranks, kept as sorted runs, so that a whole host costs as little as one rank. It starts zeroed and
 * owns its memory until it is cleared. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rank_range {
    uint32_t first, end;
};

struct rank_set {
    struct rank_range *runs;
    uint32_t run_count, total;
};

#define RANK_NONE UINT32_MAX

void rank_set_add(struct rank_set *set, uint32_t first, uint32_t end);
void rank_set_remove(struct rank_set *set, uint32_t rank);
void rank_set_clear(struct rank_set *set);
/* The lowest rank from `from` on that is in the set, or RANK_NONE; and that is not in it. */
uint32_t rank_set_next_inside(const struct rank_set *set, uint32_t from);
uint32_t rank_set_next_outside(const struct rank_set *set, uint32_t from);
/* The highest rank up to `from` that is not in the set, or RANK_NONE. */
uint32_t rank_set_previous_outside(const struct rank_set *set, uint32_t from);
/* The first run within [from, end) that the set lacks. It is empty if there is none. */
struct rank_range rank_set_next_gap(const struct rank_set *set, uint32_t from, uint32_t end);

static inline bool rank_set_contains(const struct rank_set *set, uint32_t rank)
{
    return rank_set_next_inside(set, rank) == rank;
}
