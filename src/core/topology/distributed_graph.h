/* Graphs of which each member knows only its own edges. */
#pragma once

#include "core/comm/comm.h"

int distributed_create(struct comm *comm, int count, const int *sources, const int *degrees,
                       const int *destinations, const int *weights, struct info *info, struct comm **result);
int distributed_create_adjacent(struct comm *comm, int indegree, const int *sources,
                                const int *source_weights, int outdegree, const int *destinations,
                                const int *destination_weights, struct info *info, struct comm **result);
int distributed_count_neighbors(struct comm *comm, int *indegree, int *outdegree, int *weighted);
int distributed_get_neighbors(struct comm *comm, int source_room, int *sources, int *source_weights,
                              int destination_room, int *destinations, int *destination_weights);
