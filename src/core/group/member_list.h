/* A sequence of distinct processes, kept as ranges of ranks with a stride. So a world, a host of it, or a row
 * or column of a grid costs the same at any size. The ranges depend only on the sequence, not on how it was
 * appended. A list starts zeroed and owns its memory until it is cleared. One thread at a time may append or
 * find; any may read a list that is complete. */
#pragma once

#include "base/process_span.h"

#include <stddef.h>

/* The ranks first, first + stride, ... of one world. It has no padding, so it can be hashed and sent. */
struct member_range {
    uint64_t world;
    int32_t first;
    int32_t stride; /* 1 if there is only one member */
    int32_t count;
    int32_t position; /* of the first in the list */
};

struct member_list {
    int size;
    int range_count, range_capacity;
    struct member_range *ranges;
    struct member_index *index; /* made by the first search among many ranges. Nothing is appended then */
};

enum { MEMBER_NOT_FOUND = -1 };

void member_list_append(struct member_list *list, struct process_id id);
/* `first` and count - 1 more ranks of its world. */
void member_list_append_range(struct member_list *list, struct process_id first, int stride, int count);
/* The members of `from` at `first` and count - 1 more positions. */
void member_list_append_slice(struct member_list *list, const struct member_list *from, int first, int stride,
                              int count);
void member_list_append_all(struct member_list *list, const struct member_list *from);
void member_list_clear(struct member_list *list);

/* The range that holds this position. */
const struct member_range *member_list_range_at(const struct member_list *list, int position);

static inline struct process_id member_range_at(const struct member_range *range, int position)
{
    int rank = range->first + (position - range->position) * range->stride;
    return (struct process_id){.world = range->world, .rank = (uint64_t)rank};
}

static inline int member_range_end(const struct member_range *range)
{
    return range->position + range->count;
}

static inline struct process_id member_list_at(const struct member_list *list, int position)
{
    return member_range_at(member_list_range_at(list, position), position);
}

/* The position, or MEMBER_NOT_FOUND. The first takes logarithmic time for each stride that long ranges have.
 * The second visits every range and makes no index, for a caller that will not search again. */
int member_list_find(const struct member_list *list, struct process_id id);
int member_list_scan(const struct member_list *list, struct process_id id);

/* Adds the members to an array, which it resizes. That is a span for each, where a range leaves gaps. */
void member_list_add_spans(const struct member_list *list, struct process_span **spans, size_t *count);

bool member_list_equal(const struct member_list *a, const struct member_list *b);
