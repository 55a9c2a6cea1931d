/* The algorithms that move data through the slots of a host, without combining it. Ranks are those of the
 * tree's `host`. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/buffer_blocks.h"
#include "core/coll/host_tree.h"

/* Whether the team does better with one publication each, of this size, than with messages. */
static inline bool slots_pay_in_exchange(const struct schedule *schedule, const struct team *team,
                                         MPI_Count bytes)
{
    return team->tree && bytes <= schedule->thresholds->slot_chunk_bytes;
}

/* The same where each reads all the others. */
static inline bool slots_pay_among_all(const struct schedule *schedule, const struct team *team,
                                       MPI_Count bytes)
{
    return slots_pay_in_exchange(schedule, team, bytes) && team->tree->is_flat;
}

/* On an oversubscribed host the two copies of a message do not overlap either, so slots pay for up to two
 * chunks. The pages must hold the publications of two successive collectives. */
static inline bool slots_pay_in_alltoall(const struct schedule *schedule, const struct team *team,
                                         MPI_Count bytes)
{
    bool may_be_longer = team->oversubscribed && bytes <= SLOT_MAX_BYTES / 2;
    return slots_pay_among_all(schedule, team, may_be_longer ? bytes / 2 : bytes);
}

void slot_barrier(struct schedule *schedule, const struct host_tree *tree);
/* Half of a barrier: rank 0 returns once all have called it. */
void slot_fan_in(struct schedule *schedule, const struct host_tree *tree);
void slot_bcast(struct schedule *schedule, const struct host_tree *tree, struct buffer buffer, int root);

/* For a flat tree. `mine` may be the member's own block of `all`. */
void slot_allgather(struct schedule *schedule, const struct host_tree *tree, struct buffer mine,
                    const struct blocks_view *all);
/* For a flat tree, and blocks of one size. */
void slot_alltoall(struct schedule *schedule, const struct host_tree *tree, const struct blocks_view *send,
                   const struct blocks_view *receive);
