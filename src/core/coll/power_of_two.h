/* Makes a team's size a power of two, for recursive doubling and halving. The first ranks pair up, and the
 * even one of each pair hands its data to the odd one and sits out. Positions number the others, in the order
 * of their ranks. */
#pragma once

#include "core/coll/team.h"

#include <limits.h>

enum { POF2_SITS_OUT = -1 };

struct pof2 {
    int size;     /* the largest power of two that the team holds */
    int pairs;    /* how many members it has beyond that */
    int position; /* of this member, or POF2_SITS_OUT */
};

/* The position that acts for a rank: its own, or that of its partner. */
static inline int pof2_position(const struct pof2 *pof2, int rank)
{
    return rank < 2 * pof2->pairs ? rank / 2 : rank - pof2->pairs;
}

static inline struct pof2 pof2_of(const struct team *team)
{
    int highest_bit = (int)sizeof(unsigned) * CHAR_BIT - 1 - __builtin_clz((unsigned)team->size);
    struct pof2 pof2 = {.size = 1 << highest_bit};
    pof2.pairs = team->size - pof2.size;
    bool sits_out = team->rank < 2 * pof2.pairs && team->rank % 2 == 0;
    pof2.position = sits_out ? POF2_SITS_OUT : pof2_position(&pof2, team->rank);
    return pof2;
}

/* The lowest rank for which this position acts; for the position `size`, the size of the team. */
static inline int pof2_first_rank(const struct pof2 *pof2, int position)
{
    return position < pof2->pairs ? 2 * position : position + pof2->pairs;
}

static inline int pof2_rank(const struct pof2 *pof2, int position)
{
    return pof2_first_rank(pof2, position + 1) - 1;
}
