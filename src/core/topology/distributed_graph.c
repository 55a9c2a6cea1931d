#include "core/topology/distributed_graph.h"

#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/runtime/error_detail.h"
#include "core/topology/edge_routing.h"
#include "core/topology/topology.h"

static bool is_array(const int *weights)
{
    return weights && weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY;
}

static int check_weights(const char *name, const int *weights, int count)
{
    if (weights == MPI_UNWEIGHTED || !count)
        return MPI_SUCCESS;
    if (!is_array(weights))
        return error_detail(MPI_ERR_ARG, "%s is %s, but there are %d edges", name,
                            weights ? "MPI_WEIGHTS_EMPTY" : "NULL", count);
    for (int i = 0; i < count; i++)
        if (weights[i] < 0)
            return error_detail(MPI_ERR_ARG, "%s[%d] is %d, but must not be negative", name, i, weights[i]);
    return MPI_SUCCESS;
}

/* The edges that lead to this process, or those that leave it. */
struct edge_side {
    int degree;
    const int *ranks, *weights;
};

static int attach(struct comm *comm, struct edge_side in, struct edge_side out, bool weighted,
                  struct info *info)
{
    struct topology *graph =
        topology_attach_graph(comm, MPI_DIST_GRAPH, 2 * ((size_t)in.degree + out.degree));
    if (!graph)
        return MPI_ERR_NO_MEM;
    graph->neighbors = (struct neighbors){.indegree = in.degree, .outdegree = out.degree};
    graph->neighbors.sources = topology_store(graph, in.ranks, in.degree);
    graph->neighbors.destinations = topology_store(graph, out.ranks, out.degree);
    graph->weighted = weighted;
    graph->source_weights = topology_store(graph, is_array(in.weights) ? in.weights : NULL, in.degree);
    graph->destination_weights =
        topology_store(graph, is_array(out.weights) ? out.weights : NULL, out.degree);
    comm_set_info(comm, info);
    return MPI_SUCCESS;
}

/* Halo codes name MPI_PROC_NULL at their borders, and other libraries let them. */
static int check_neighbors(const char *name, const int *ranks, int count, int size)
{
    for (int i = 0; i < count; i++)
        if (ranks[i] != MPI_PROC_NULL && (ranks[i] < 0 || ranks[i] >= size))
            return error_detail(MPI_ERR_RANK, "%s[%d] is %d, but comm_old has %d ranks", name, i, ranks[i],
                                size);
    return MPI_SUCCESS;
}

int distributed_create_adjacent(struct comm *comm, int indegree, const int *sources,
                                const int *source_weights, int outdegree, const int *destinations,
                                const int *destination_weights, struct info *info, struct comm **result)
{
    int error = check_neighbors("sources", sources, indegree, comm->size);
    if (!error)
        error = check_neighbors("destinations", destinations, outdegree, comm->size);
    if (!error)
        error = check_weights("sourceweights", source_weights, indegree);
    if (!error)
        error = check_weights("destweights", destination_weights, outdegree);
    struct comm *graph = NULL;
    if (!error)
        error = constructor_create_from_first_ranks(comm, comm->size, &graph);
    if (error)
        return error;
    error = attach(graph, (struct edge_side){indegree, sources, source_weights},
                   (struct edge_side){outdegree, destinations, destination_weights},
                   source_weights != MPI_UNWEIGHTED || destination_weights != MPI_UNWEIGHTED, info);
    if (construction_revoke_on_error(graph->id, error))
        construction_discard(graph);
    else
        *result = graph;
    return error;
}

/* Both halves of each edge that this process names. */
static int list_edges(const struct comm *comm, int count, const int *sources, const int *degrees,
                      const int *destinations, const int *weights, struct half_edges *list)
{
    size_t edge_count = 0;
    for (int i = 0; i < count; i++)
        edge_count += (size_t)degrees[i];
    list->edges = topology_allocate(2 * edge_count * sizeof *list->edges);
    if (!list->edges)
        return MPI_ERR_NO_MEM;
    for (int i = 0, edge = 0; i < count; i++)
        for (int end = edge + degrees[i]; edge < end; edge++) {
            struct half_edge half = {
                .weight = is_array(weights) ? weights[edge] : 0, .named_by = comm->rank, .index = edge};
            half.owner = destinations[edge];
            half.other = sources[i];
            list->edges[list->count++] = half;
            half.owner = sources[i];
            half.other = destinations[edge];
            half.outgoing = true;
            list->edges[list->count++] = half;
        }
    return MPI_SUCCESS;
}

/* `room` holds two integers for each half edge. */
static struct edge_side select_side(const struct half_edges *list, bool outgoing, int *room)
{
    int degree = 0;
    int *weights = room + list->count;
    for (size_t i = 0; i < list->count; i++)
        if (list->edges[i].outgoing == outgoing) {
            room[degree] = list->edges[i].other;
            weights[degree++] = list->edges[i].weight;
        }
    return (struct edge_side){degree, room, weights};
}

static int attach_received(struct comm *comm, const struct half_edges *received, bool weighted,
                           struct info *info)
{
    int *room = topology_allocate(4 * received->count * sizeof *room);
    if (!room)
        return MPI_ERR_NO_MEM;
    int error = attach(comm, select_side(received, false, room),
                       select_side(received, true, room + 2 * received->count), weighted, info);
    // NOLINTNEXTLINE(*Malloc): it is not MPI_UNWEIGHTED, with which it was compared
    free(room);
    return error;
}

static int check_edges(const struct comm *comm, int count, const int *sources, const int *degrees,
                       const int *destinations, const int *weights)
{
    int edges = 0;
    for (int i = 0; i < count; i++)
        if (degrees[i] < 0 || __builtin_add_overflow(edges, degrees[i], &edges))
            return error_detail(MPI_ERR_ARG, "degrees[%d] is %d, which is out of range", i, degrees[i]);
    int error = topology_check_ranks("sources", sources, count, comm->size);
    if (!error)
        error = topology_check_ranks("destinations", destinations, edges, comm->size);
    return error ? error : check_weights("weights", weights, edges);
}

int distributed_create(struct comm *comm, int count, const int *sources, const int *degrees,
                       const int *destinations, const int *weights, struct info *info, struct comm **result)
{
    int error = check_edges(comm, count, sources, degrees, destinations, weights);
    struct comm *graph = NULL;
    if (!error)
        error = constructor_create_from_first_ranks(comm, comm->size, &graph);
    if (error)
        return error;
    struct half_edges edges = {0};
    struct construction construction;
    construction_begin(&construction, comm, graph->id);
    error = list_edges(comm, count, sources, degrees, destinations, weights, &edges);
    if (!error)
        error = edges_route(graph, &edges);
    if (!error)
        error = attach_received(graph, &edges, weights != MPI_UNWEIGHTED, info);
    error = construction_end(&construction, error);
    if (error)
        construction_discard(graph);
    else
        *result = graph;
    free(edges.edges);
    return error;
}

int distributed_count_neighbors(struct comm *comm, int *indegree, int *outdegree, int *weighted)
{
    const struct topology *graph;
    int error = topology_find(comm, MPI_DIST_GRAPH, &graph);
    if (error)
        return error;
    *indegree = graph->neighbors.indegree;
    *outdegree = graph->neighbors.outdegree;
    *weighted = graph->weighted;
    return MPI_SUCCESS;
}

int distributed_get_neighbors(struct comm *comm, int source_room, int *sources, int *source_weights,
                              int destination_room, int *destinations, int *destination_weights)
{
    const struct topology *graph;
    int error = topology_find(comm, MPI_DIST_GRAPH, &graph);
    if (error)
        return error;
    const struct neighbors *neighbors = &graph->neighbors;
    topology_copy_out(sources, source_room, neighbors->sources, neighbors->indegree);
    topology_copy_out(destinations, destination_room, neighbors->destinations, neighbors->outdegree);
    if (graph->weighted && is_array(source_weights))
        topology_copy_out(source_weights, source_room, graph->source_weights, neighbors->indegree);
    if (graph->weighted && is_array(destination_weights))
        topology_copy_out(destination_weights, destination_room, graph->destination_weights,
                          neighbors->outdegree);
    return MPI_SUCCESS;
}
