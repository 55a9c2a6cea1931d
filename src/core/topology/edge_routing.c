#include "core/topology/edge_routing.h"

#include "core/coll/begin_end.h"
#include "core/topology/topology.h"

static int distance_to(const struct comm *comm, int rank)
{
    return rank >= comm->rank ? rank - comm->rank : comm->size - (comm->rank - rank);
}

/* Puts those that leave in this round at the end. Returns how many stay. */
static size_t partition(const struct comm *comm, struct half_edges *list, int distance)
{
    size_t staying = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct half_edge edge = list->edges[i];
        if (distance_to(comm, edge.owner) & distance)
            continue;
        list->edges[i] = list->edges[staying];
        list->edges[staying++] = edge;
    }
    return staying;
}

static int shift(struct comm *comm, int distance, struct buffer sent, struct buffer received)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_LOCAL_GROUP, &coll_blocking);
    schedule_receive(schedule, (int)(((int64_t)comm->rank + comm->size - distance) % comm->size), received);
    schedule_send(schedule, (int)(((int64_t)comm->rank + distance) % comm->size), sent);
    return coll_end(schedule, &coll_blocking);
}

static struct buffer buffer_of_edges(const struct half_edge *edges, size_t count)
{
    return buffer_of_bytes(edges, (MPI_Count)(count * sizeof *edges));
}

static int route_by(struct comm *comm, struct half_edges *list, int distance)
{
    size_t staying = partition(comm, list, distance);
    size_t leaving = list->count - staying;
    size_t arriving = 0;
    int error = shift(comm, distance, buffer_of_bytes(&leaving, sizeof leaving),
                      buffer_of_bytes(&arriving, sizeof arriving));
    if (error)
        return error;
    struct half_edge *edges = topology_allocate((staying + arriving) * sizeof *edges);
    if (!edges)
        return MPI_ERR_NO_MEM;
    memcpy(edges, list->edges, staying * sizeof *edges);
    error = shift(comm, distance, buffer_of_edges(list->edges + staying, leaving),
                  buffer_of_edges(edges + staying, arriving));
    free(list->edges);
    *list = (struct half_edges){.edges = edges, .count = staying + arriving};
    return error;
}

static int compare_edges(const void *first, const void *second)
{
    const struct half_edge *a = first;
    const struct half_edge *b = second;
    return a->named_by != b->named_by ? a->named_by - b->named_by : a->index - b->index;
}

int edges_route(struct comm *comm, struct half_edges *list)
{
    int error = MPI_SUCCESS;
    for (int64_t distance = 1; !error && distance < comm->size; distance *= 2)
        error = route_by(comm, list, (int)distance);
    if (!error)
        qsort(list->edges, list->count, sizeof *list->edges, compare_edges);
    return error;
}
