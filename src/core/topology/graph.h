/* Graphs that every member knows in full. */
#pragma once

#include "core/comm/comm.h"

int graph_create(struct comm *comm, int nodes, const int *index, const int *edges, struct comm **result);
int graph_map(struct comm *comm, int nodes, const int *index, const int *edges, int *rank);
int graph_get_sizes(struct comm *comm, int *nodes, int *edges);
int graph_get(struct comm *comm, int index_room, int edge_room, int *index, int *edges);
int graph_count_neighbors(struct comm *comm, int rank, int *count);
int graph_get_neighbors(struct comm *comm, int rank, int room, int *neighbors);
