/* The algorithms of the collectives. Each issues one member's steps, and has waited for all of them when it
 * returns. Ranks are those of the team. Every member picks the same algorithm, from the team and from sizes
 * that all know. docs/performance.md gives the costs. */
#pragma once

#include "core/coll/blocks.h"
#include "core/coll/team.h"

/* spread.c */
void algorithm_barrier(struct schedule *schedule, const struct team *team);
void algorithm_bcast(struct schedule *schedule, const struct team *team, struct buffer buffer, int root);

/* rooted.c. `all` counts at the root only, where `mine` may be its own block. Pass even blocks to
 * the first two. */
void algorithm_gather(struct schedule *schedule, const struct team *team, struct buffer mine,
                      const struct blocks_view *all, int root);
void algorithm_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                       struct buffer mine, int root);

/* exchange.c. Sends a block to each member and receives one from each; either view may be NULL. Empty blocks
 * do not travel. This process's own block is left to the caller, who may be outside the team. */
void algorithm_exchange(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                        const struct blocks_view *receive);
/* `mine` may be the member's own block of `all`. */
void algorithm_allgather(struct schedule *schedule, const struct team *team, struct buffer mine,
                         const struct blocks_view *all);
/* `send` is NULL for an exchange in place. */
void algorithm_alltoall(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                        const struct blocks_view *receive);

/* reduce.c and recursive_halving.c. `out` has the count and datatype of `in`, and may be the same memory. */
void algorithm_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                      int root);
void algorithm_allreduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out);
void algorithm_scan(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    bool inclusive);
/* Rank r gets the elements [bounds[r], bounds[r + 1]). */
void algorithm_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                              const MPI_Count *bounds);
