#include "core/topology/distributed_graph.h"

#include "base/memory.h"
#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/runtime/error_detail.h"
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

/* An edge, as one of its two ends is told of it. */
struct half_edge {
    int other, weight, outgoing;
};

/* Half edges in blocks, one for each rank. Sizes and offsets are in bytes. */
struct edge_blocks {
    MPI_Count *sizes, *offsets;
    struct half_edge *edges;
    size_t count;
};

static int lay_out(struct edge_blocks *blocks, int ranks)
{
    MPI_Count total = 0;
    for (int rank = 0; rank < ranks; total += blocks->sizes[rank++])
        blocks->offsets[rank] = total;
    blocks->count = total / sizeof(struct half_edge);
    blocks->edges = topology_allocate((size_t)total);
    return blocks->edges ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

/* Only counts until there is room. */
static void add_half_edge(struct edge_blocks *blocks, int rank, struct half_edge edge)
{
    if (blocks->edges)
        blocks->edges[(blocks->offsets[rank] + blocks->sizes[rank]) / sizeof edge] = edge;
    blocks->sizes[rank] += sizeof edge;
}

static void add_edges(struct edge_blocks *blocks, int count, const int *sources, const int *degrees,
                      const int *destinations, const int *weights)
{
    for (int i = 0, edge = 0; i < count; i++)
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int weight = is_array(weights) ? weights[edge] : 0;
            add_half_edge(
                blocks, sources[i],
                (struct half_edge){.other = destinations[edge], .weight = weight, .outgoing = true});
            add_half_edge(blocks, destinations[edge],
                          (struct half_edge){.other = sources[i], .weight = weight});
        }
}

static int exchange_edges(struct comm *comm, const struct edge_blocks *sent, struct edge_blocks *received)
{
    int error = coll_scope_alltoall(sent->sizes, received->sizes, sizeof(MPI_Count), comm, COLL_LOCAL_GROUP,
                                    &coll_blocking);
    if (!error)
        error = lay_out(received, comm->size);
    if (error)
        return error;
    return coll_scope_alltoallv(sent->edges, sent->sizes, sent->offsets, received->edges, received->sizes,
                                received->offsets, comm, COLL_LOCAL_GROUP, &coll_blocking);
}

/* `room` holds two integers for each half edge. */
static struct edge_side select_side(const struct edge_blocks *blocks, bool outgoing, int *room)
{
    int degree = 0;
    int *weights = room + blocks->count;
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->edges[i].outgoing == outgoing) {
            room[degree] = blocks->edges[i].other;
            weights[degree++] = blocks->edges[i].weight;
        }
    return (struct edge_side){degree, room, weights};
}

static int attach_received(struct comm *comm, const struct edge_blocks *received, bool weighted,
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
    size_t ranks = comm->size;
    MPI_Count *table = memory_zeroed(4 * ranks, sizeof *table);
    struct edge_blocks sent = {.sizes = table, .offsets = table + ranks};
    struct edge_blocks received = {.sizes = table + 2 * ranks, .offsets = table + 3 * ranks};
    add_edges(&sent, count, sources, degrees, destinations, weights);
    struct construction construction;
    construction_begin(&construction, comm, graph->id);
    error = lay_out(&sent, comm->size);
    if (!error) {
        memset(sent.sizes, 0, ranks * sizeof *sent.sizes);
        add_edges(&sent, count, sources, degrees, destinations, weights);
        error = exchange_edges(graph, &sent, &received);
    }
    if (!error)
        error = attach_received(graph, &received, weights != MPI_UNWEIGHTED, info);
    error = construction_end(&construction, error);
    if (error)
        construction_discard(graph);
    else
        *result = graph;
    free(sent.edges);
    free(received.edges);
    free(table);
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
