/* Makes a team's size a power of two, for the reductions that need that: the first ranks pair up, and the
 * even one of each pair sits out. Positions number the others, in the order of their ranks. */
#pragma once

#include "core/coll/algorithms.h"

struct pof2 {
    int size, pairs;
    int position; /* -1 for a member that sits out */
};

static inline struct pof2 pof2_of(const struct team *team)
{
    int size = 1 << (31 - __builtin_clz((unsigned)team->size)), pairs = team->size - size, rank = team->rank;
    return (struct pof2){size, pairs, rank >= 2 * pairs ? rank - pairs : rank % 2 ? rank / 2 : -1};
}

/* The lowest rank for which this position acts; for the position `size`, the size of the team. */
static inline int pof2_first_rank(const struct pof2 *fold, int position)
{
    return position < fold->pairs ? 2 * position : position + fold->pairs;
}

static inline int pof2_rank(const struct pof2 *fold, int position)
{
    return pof2_first_rank(fold, position + 1) - 1;
}

static inline struct buffer buffer_at(struct buffer model, const void *address)
{
    model.address = (void *)address;
    return model;
}

/* recursive_halving.c: recursive halving, for large buffers and commutative operations. A negative root is
 * everyone. */
void halving_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    int root);
void halving_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                            const MPI_Count *bounds);
