/* Brings the edges of MPI_Dist_graph_create to their two ends. Any process may name any edge, so nobody knows
 * from whom to expect some. An all-to-all would find that out at the cost of a message for each member.
 * Instead the edges go round the ring of ranks, by a power of two in each round. Call with the global lock
 * held. */
#pragma once

#include "core/comm/comm.h"

/* An edge, as one of its two ends is told of it. */
struct half_edge {
    int owner, other, weight, outgoing;
    int named_by, index; /* which rank has named the edge, and as which of its own */
};

struct half_edges {
    struct half_edge *edges; /* the caller frees them */
    size_t count;
};

/* Collective. Replaces the list by the half edges that this process owns, ordered by `named_by` and `index`.
 * It stops at an error, so the caller must then revoke the communicator. */
int edges_route(struct comm *comm, struct half_edges *list);
