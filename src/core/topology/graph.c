#include "core/topology/graph.h"

#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/runtime/error_detail.h"
#include "core/topology/topology.h"

/* Also the number of edges, for the node after the last. */
static int first_edge(const int *index, int node)
{
    return node ? index[node - 1] : 0;
}

static int check_graph(const struct comm *comm, int nodes, const int *index, const int *edges)
{
    if (nodes > comm->size)
        return error_detail(MPI_ERR_ARG, "nnodes is %d, but comm has %d ranks", nodes, comm->size);
    for (int node = 0; node < nodes; node++)
        if (index[node] < first_edge(index, node))
            return error_detail(MPI_ERR_ARG, "index[%d] is %d, but must be at least %d", node, index[node],
                                first_edge(index, node));
    return topology_check_ranks("edges", edges, first_edge(index, nodes), nodes);
}

int graph_create(struct comm *comm, int nodes, const int *index, const int *edges, struct comm **result)
{
    int error = check_graph(comm, nodes, index, edges);
    struct comm *made = NULL;
    if (!error)
        error = constructor_create_from_first_ranks(comm, nodes, &made);
    if (error)
        return error;
    if (!made) {
        *result = NULL;
        return MPI_SUCCESS;
    }
    struct topology *graph = topology_attach_graph(made, MPI_GRAPH, (size_t)nodes + first_edge(index, nodes));
    if (!graph) {
        construction_revoke_on_error(made->id, MPI_ERR_NO_MEM);
        construction_discard(made);
        return MPI_ERR_NO_MEM;
    }
    graph->nodes = nodes;
    graph->index = topology_store(graph, index, nodes);
    graph->edges = topology_store(graph, edges, first_edge(index, nodes));
    int first = first_edge(index, comm->rank);
    int degree = index[comm->rank] - first;
    graph->neighbors = (struct neighbors){.indegree = degree,
                                          .outdegree = degree,
                                          .sources = graph->edges + first,
                                          .destinations = graph->edges + first};
    *result = made;
    return MPI_SUCCESS;
}

int graph_map(struct comm *comm, int nodes, const int *index, const int *edges, int *rank)
{
    int error = check_graph(comm, nodes, index, edges);
    if (!error)
        *rank = comm->rank < nodes ? comm->rank : MPI_UNDEFINED;
    return error;
}

int graph_get_sizes(struct comm *comm, int *nodes, int *edges)
{
    const struct topology *graph;
    int error = topology_find(comm, MPI_GRAPH, &graph);
    if (error)
        return error;
    *nodes = graph->nodes;
    *edges = first_edge(graph->index, graph->nodes);
    return MPI_SUCCESS;
}

int graph_get(struct comm *comm, int index_room, int edge_room, int *index, int *edges)
{
    const struct topology *graph;
    int error = topology_find(comm, MPI_GRAPH, &graph);
    if (error)
        return error;
    topology_copy_out(index, index_room, graph->index, graph->nodes);
    topology_copy_out(edges, edge_room, graph->edges, first_edge(graph->index, graph->nodes));
    return MPI_SUCCESS;
}

int graph_count_neighbors(struct comm *comm, int rank, int *count)
{
    const struct topology *graph;
    int error = topology_find(comm, MPI_GRAPH, &graph);
    if (!error)
        *count = graph->index[rank] - first_edge(graph->index, rank);
    return error;
}

int graph_get_neighbors(struct comm *comm, int rank, int room, int *neighbors)
{
    const struct topology *graph;
    int error = topology_find(comm, MPI_GRAPH, &graph);
    if (error)
        return error;
    int first = first_edge(graph->index, rank);
    topology_copy_out(neighbors, room, graph->edges + first, graph->index[rank] - first);
    return MPI_SUCCESS;
}
