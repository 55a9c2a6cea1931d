/* Virtual topologies: what a communicator keeps of one, for the three kinds to share. Ranks are never
 * reordered. A topology is immutable and belongs to the communicators that share it. Errors are explained.
 * Call with the global lock held. */
#pragma once

#include "core/coll/coll.h"

int topology_test(struct comm *comm, int *kind);
/* NULL if the communicator has no topology. */
const struct neighbors *topology_neighbors(const struct comm *comm);

struct topology {
    struct comm_part part;
    int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    struct neighbors neighbors;
    union {
        struct {
            int ndims;
            int *dims, *periods;
        };
        struct {
            int nodes;
            int *index, *edges;
        };
        struct {
            bool weighted;
            int *source_weights, *destination_weights;
        };
    };
    size_t used;
    int storage[]; /* what all the arrays lie in */
};

/* Gives the communicator a topology with room for this many integers. */
struct topology *topology_attach(struct comm *comm, int kind, size_t integers);
/* The same for a graph, whose size the user chose. NULL, with MPI_ERR_NO_MEM explained, if it does not fit.
 */
struct topology *topology_attach_graph(struct comm *comm, int kind, size_t integers);
/* Zeroed memory for a graph's edges. NULL, with MPI_ERR_NO_MEM explained, if there is none. */
void *topology_allocate(size_t bytes);
/* Takes the next `count` of them, filled from `values` unless that is NULL. */
int *topology_store(struct topology *topology, const int *values, size_t count);
/* An explained error unless the communicator has a topology of this kind. */
int topology_find(const struct comm *comm, int kind, const struct topology **topology);

/* Copies as many as there are and as fit. */
void topology_copy_out(int *to, int room, const int *from, int count);
/* An explained error if the array is missing or names a rank that is not below `size`. */
int topology_check_ranks(const char *name, const int *ranks, int count, int size);
