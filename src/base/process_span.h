/* Sets of processes as spans of ranks, such as the scope of a quit. Plain values. */
#pragma once

#include "base/process_id.h"

#include <stddef.h>

/* The ranks first, first + 1, ... of one world. */
struct process_span {
    uint64_t world;
    uint32_t first;
    uint32_t count;
};

static inline struct process_span process_span_of(struct process_id process)
{
    return (struct process_span){.world = process.world, .first = (uint32_t)process.rank, .count = 1};
}

/* Sorts them, and joins those that touch or overlap. Returns how many are left. */
size_t process_spans_join(struct process_span *spans, size_t count);
