#include "ft/protocol/answer_set.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void answer_set_add(struct answer_set *set, uint32_t rank)
{
    uint32_t word = rank / 64;
    if (word >= set->word_count) {
        set->words = memory_resize(set->words, word + 1, sizeof *set->words);
        memset(set->words + set->word_count, 0, (word + 1 - set->word_count) * sizeof *set->words);
        set->word_count = word + 1;
    }
    set->total += !answer_set_contains(set, rank);
    set->words[word] |= UINT64_C(1) << rank % 64;
}

void answer_set_clear(struct answer_set *set)
{
    free(set->words);
    *set = (struct answer_set){0};
}

uint32_t answer_set_count_live(struct answer_set *set, const struct rank_set *terminated)
{
    if (set->total && set->known_terminations != terminated->total) {
        set->known_terminations = terminated->total;
        set->terminated_count = 0;
        for (const struct rank_range *run = terminated->runs; run < terminated->runs + terminated->run_count;
             run++)
            for (uint32_t rank = run->first; rank < run->end && rank / 64 < set->word_count; rank++)
                set->terminated_count += answer_set_contains(set, rank);
    }
    return set->total - set->terminated_count;
}

struct rank_range answer_set_next_gap(const struct answer_set *set, uint32_t from, uint32_t end)
{
    struct rank_range gap = {.first = from};
    while (gap.first < end && answer_set_contains(set, gap.first))
        gap.first++;
    gap.end = gap.first;
    while (gap.end < end && !answer_set_contains(set, gap.end))
        gap.end++;
    return gap;
}
