/* Hands permits (lock_permit.h) down a binomial tree of a window's ranks, while no member has terminated.
 * Call with the global lock held.
 *
 * A member serves its own and its children's requests from the permit that it has, or else requests one from
 * its parent. The root, rank 0, changes the kind: it recalls all permits, and each member returns its own
 * once it no longer uses it and its children have returned theirs. */
#pragma once

#include "core/rma/packet.h"
#include "core/rma/window.h"

/* That of the root is the root. */
static inline int permit_tree_parent(int rank)
{
    return rank & (rank - 1);
}

/* The subtree of `rank` is the ranks from it up to this one. Its first child is the next rank, and each other
 * child is the end of the subtree of the one before. */
static inline int permit_tree_end(const struct window *window, int rank)
{
    int lowest_bit = rank & -rank;
    return rank && lowest_bit < window->comm->size - rank ? rank + lowest_bit : window->comm->size;
}

#define PERMIT_CHILDREN_FOREACH(window, rank, child)                    \
    for (int child = (rank) + 1; child < permit_tree_end(window, rank); \
         child = permit_tree_end(window, child))

/* Takes in a request, a grant, a recall or a return. permit_tree_advance acts on it. */
void permit_tree_note_packet(struct window_member *sender, const struct packet *packet);
void permit_tree_advance(struct window *window);
