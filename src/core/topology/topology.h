/* Virtual topologies: the functions behind the standard's. Ranks are never reordered. A topology is immutable
 * and belongs to the communicators that share it. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/coll/coll.h"

int topology_test(struct comm *comm, int *kind);
/* NULL if the communicator has no topology. */
const struct neighbors *topology_neighbours(const struct comm *comm);

int dimensions_create(int nodes, int count, int *dims);

int cartesian_create(struct comm *comm, int ndims, const int *dims, const int *periods, struct comm **result);
int cartesian_map(struct comm *comm, int ndims, const int *dims, int *rank);
int cartesian_get_ndims(struct comm *comm, int *ndims);
int cartesian_get(struct comm *comm, int room, int *dims, int *periods, int *coords);
int cartesian_rank(struct comm *comm, const int *coords, int *rank);
int cartesian_coords(struct comm *comm, int rank, int room, int *coords);
int cartesian_shift(struct comm *comm, int direction, int displacement, int *source, int *destination);
int cartesian_sub(struct comm *comm, const int *remain, struct comm **result);

int graph_create(struct comm *comm, int nodes, const int *index, const int *edges, struct comm **result);
int graph_map(struct comm *comm, int nodes, const int *index, const int *edges, int *rank);
int graph_get_sizes(struct comm *comm, int *nodes, int *edges);
int graph_get(struct comm *comm, int index_room, int edge_room, int *index, int *edges);
int graph_count_neighbours(struct comm *comm, int rank, int *count);
int graph_get_neighbours(struct comm *comm, int rank, int room, int *neighbours);

int distributed_create(struct comm *comm, int count, const int *sources, const int *degrees,
                       const int *destinations, const int *weights, struct info *info, struct comm **result);
int distributed_create_adjacent(struct comm *comm, int indegree, const int *sources,
                                const int *source_weights, int outdegree, const int *destinations,
                                const int *destination_weights, struct info *info, struct comm **result);
int distributed_count_neighbours(struct comm *comm, int *indegree, int *outdegree, int *weighted);
int distributed_get_neighbours(struct comm *comm, int source_room, int *sources, int *source_weights,
                               int destination_room, int *destinations, int *destination_weights);
