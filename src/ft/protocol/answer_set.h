/* The members that have answered in a quorum round, as bits. They answer in scattered order, in which a
 * rank_set of a million would move megabytes for each. It starts zeroed, and owns its memory until it is
 * cleared. */
#pragma once

#include "ft/protocol/rank_set.h"

struct answer_set {
    uint64_t *words;
    uint32_t word_count;
    uint32_t total;
    /* So many of them were terminated when the world had `known_terminations` in all. */
    uint32_t terminated_count, known_terminations;
};

/* The rank must be live, unless the set is empty. */
void answer_set_add(struct answer_set *set, uint32_t rank);
void answer_set_clear(struct answer_set *set);
/* How many have not terminated since. Give it the same set each time, which may only grow. */
uint32_t answer_set_count_live(struct answer_set *set, const struct rank_set *terminated);
/* The first run within [from, end) that the set lacks. It is empty if there is none. */
struct rank_range answer_set_next_gap(const struct answer_set *set, uint32_t from, uint32_t end);

static inline bool answer_set_contains(const struct answer_set *set, uint32_t rank)
{
    return rank / 64 < set->word_count && (set->words[rank / 64] >> rank % 64 & 1);
}
