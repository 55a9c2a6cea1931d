/* The colors and keys that the members of a communicator give to a split, kept as runs. A run is members of
 * one color whose numbers and keys both go in even steps, so a host, or a row or column of a grid, is one.
 * Members are numbered as in core/coll/participants.h. A table starts zeroed, and owns its memory until it is
 * cleared. These are pure functions. */
#pragma once

#include "core/group/member_list.h"

/* It has no padding, so it can be sent as it is. */
struct color_run {
    uint64_t color;
    int32_t first, stride, count; /* the stride is positive */
    int32_t first_key, key_step;
    int32_t unused;
};

struct color_runs {
    struct color_run *runs; /* sorted by color, and then by member */
    size_t count;
};

/* Members are added in ascending order. It takes time for each run of a higher color. */
void color_runs_add(struct color_runs *table, uint64_t color, int member, int key);
/* `later` is of members that all come after those of `table`. */
void color_runs_merge(struct color_runs *table, const struct color_runs *later);
/* All the runs of each color that one of the members first, ..., end - 1 has. */
struct color_runs color_runs_select(const struct color_runs *table, int first, int end);
void color_runs_clear(struct color_runs *table);

int color_runs_count_members(const struct color_runs *table, uint64_t color);
/* The members of `group` that have the color, ordered by key and then by rank. Its rank 0 has the number
 * `offset`. */
struct member_list color_runs_order(const struct color_runs *table, uint64_t color,
                                    const struct member_list *group, int offset);
