/* The algorithms that combine data from the slots of a host. Ranks are those of the tree's `host`. `out` has
 * the datatype of `in`, and may be the same memory. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/slot_movement.h"
#include "core/op/op.h"

/* Whether the buffer should go along the tree as a whole. Only a flat tree keeps the order of the ranks. */
static inline bool slot_tree_pays(const struct schedule *schedule, const struct team *team, struct buffer in)
{
    return slots_pay_in_exchange(schedule, team, buffer_bytes(in)) &&
           (schedule->op->commutative || team->tree->is_flat);
}

void slot_reduce(struct schedule *schedule, const struct host_tree *tree, struct buffer in, void *out,
                 int root);
void slot_allreduce(struct schedule *schedule, const struct host_tree *tree, const struct buffer *input,
                    void *out);

/* The rest is for a flat tree. */

enum { SLOT_ALL_RANKS = -1 }; /* as a root: an allreduce */

/* For a large buffer: each member combines one part of each chunk. */
void slot_reduce_in_parts(struct schedule *schedule, const struct host_tree *tree, struct buffer in,
                          void *out, int root);
/* `bounds` are as in algorithm_reduce_scatter. */
void slot_reduce_scatter(struct schedule *schedule, const struct host_tree *tree, struct buffer in, void *out,
                         const MPI_Count *bounds);
