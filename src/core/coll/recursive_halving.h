/* Rabenseifner's algorithm, for large reductions with a commutative operation. Each round halves the part of
 * the buffer for which a member is responsible, so all rounds together move and combine it less than once.
 * Call with the global lock held. */
#pragma once

#include "core/coll/schedule.h"
#include "core/coll/team.h"
#include "core/op/op.h"

enum { HALVING_ALL_RANKS = -1 }; /* as a root: an allreduce */

static inline bool halving_pays(const struct schedule *schedule, const struct team *team, struct buffer in)
{
    return buffer_bytes(in) >= schedule->thresholds->halving_min_bytes && in.count >= team->size &&
           schedule->op->commutative;
}

void halving_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    int root);
void halving_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                            const MPI_Count *bounds);
