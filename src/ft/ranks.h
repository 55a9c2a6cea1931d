/* A set of ranks, kept as sorted runs, so that a whole host costs as little as one rank. It starts zeroed and
 * owns its memory until it is cleared. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct run {
    uint32_t first, end;
};

struct ranks {
    struct run *runs;
    uint32_t run_count, total;
};

#define RANKS_NONE UINT32_MAX

void ranks_add(struct ranks *set, uint32_t first, uint32_t end);
void ranks_remove(struct ranks *set, uint32_t rank);
void ranks_clear(struct ranks *set);
/* The lowest rank from `from` on that is in the set, or RANKS_NONE; and that is not in it. */
uint32_t ranks_next_inside(const struct ranks *set, uint32_t from);
uint32_t ranks_next_outside(const struct ranks *set, uint32_t from);
/* The highest rank up to `from` that is not in the set, or RANKS_NONE. */
uint32_t ranks_previous_outside(const struct ranks *set, uint32_t from);
/* The first run within [from, end) that the set lacks. It is empty if there is none. */
struct run ranks_next_gap(const struct ranks *set, uint32_t from, uint32_t end);

static inline bool ranks_contain(const struct ranks *set, uint32_t rank)
{
    return ranks_next_inside(set, rank) == rank;
}
