/* The wait in MPI_Finalize. Word that a subtree has entered it goes up a tree of the ranks, in which the dead
 * are passed over, and the top publishes that the world has. Only the parts of the node include this. */
#pragma once

#include "ft/protocol/membership.h"

void finalize_barrier_enter(struct node *node, bool connected);
void finalize_barrier_receive(struct node *node, const struct datagram *datagram);
/* Picks the parent, after a change of membership. */
void finalize_barrier_reparent(struct node *node);
void finalize_barrier_settle(struct node *node);
