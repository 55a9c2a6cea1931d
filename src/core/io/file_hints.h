/* The hints of a file, and the shape of collective writes that follows from them. Plain values. Call with the
 * global lock held. */
#pragma once

#include "core/info/info.h"

/* A number is 0 until the user has given a positive one. */
struct file_hints {
    bool collective_buffering, mapped_write, nonblocking_aggregation;
    long long cb_nodes, cb_buffer_size;
    long long striping_factor, striping_unit;
};

/* Stripes can be chosen only here, when the file is opened. */
struct file_hints file_hints_at_open(const struct info *info);
void file_hints_update(struct file_hints *hints, const struct info *info);
/* What is in force for a file that this many ranks have opened. The caller destroys it. */
struct info *file_hints_describe(const struct file_hints *hints, int rank_count);

/* How many of the ranks write for the others, and how many bytes each does at a time. */
int file_hints_aggregator_count(const struct file_hints *hints, int rank_count);
int file_hints_part_bytes(const struct file_hints *hints);
