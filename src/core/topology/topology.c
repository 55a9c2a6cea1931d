#include "core/topology/topology.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "core/runtime/error_detail.h"

#include <errno.h>

static void release(struct comm_part *part)
{
    struct topology *topology = container_of(part, struct topology, part);
    if (!--topology->references)
        free(topology);
}

static struct comm_part *share(const struct comm_part *part)
{
    struct topology *topology = container_of(part, struct topology, part);
    topology->references++;
    return &topology->part;
}

static struct topology *attach(struct topology *topology, struct comm *comm, int kind)
{
    topology->part = (struct comm_part){.destroy = release, .duplicate = share};
    topology->references = 1;
    topology->kind = kind;
    comm->parts[COMM_PART_TOPOLOGY] = &topology->part;
    return topology;
}

struct topology *topology_attach(struct comm *comm, int kind, size_t integers)
{
    return attach(memory_zeroed(1, sizeof(struct topology) + integers * sizeof(int)), comm, kind);
}

void *topology_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        error_detail_set(MPI_ERR_NO_MEM, "cannot allocate %zu bytes for the graph: %s", bytes,
                         limit_explain(ENOMEM, LIMIT_MEMORY, bytes).text);
    return memory;
}

struct topology *topology_attach_graph(struct comm *comm, int kind, size_t integers)
{
    struct topology *topology = topology_allocate(sizeof *topology + integers * sizeof(int));
    return topology ? attach(topology, comm, kind) : NULL;
}

int *topology_store(struct topology *topology, const int *values, size_t count)
{
    int *stored = topology->storage + topology->used;
    topology->used += count;
    if (values && count)
        memcpy(stored, values, count * sizeof *stored);
    return stored;
}

static const struct topology *topology_of(const struct comm *comm)
{
    struct comm_part *part = comm->parts[COMM_PART_TOPOLOGY];
    return part ? container_of(part, struct topology, part) : NULL;
}

int topology_find(const struct comm *comm, int kind, const struct topology **topology)
{
    *topology = topology_of(comm);
    if (*topology && (*topology)->kind == kind)
        return MPI_SUCCESS;
    if (kind == MPI_CART)
        return error_detail(MPI_ERR_TOPOLOGY, "comm has no Cartesian topology");
    return error_detail(MPI_ERR_TOPOLOGY, "comm has no %sgraph topology",
                        kind == MPI_GRAPH ? "" : "distributed ");
}

int topology_test(struct comm *comm, int *kind)
{
    const struct topology *topology = topology_of(comm);
    *kind = topology ? topology->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

const struct neighbors *topology_neighbors(const struct comm *comm)
{
    const struct topology *topology = topology_of(comm);
    return topology ? &topology->neighbors : NULL;
}

void topology_copy_out(int *to, int room, const int *from, int count)
{
    for (int i = 0; i < room && i < count; i++)
        to[i] = from[i];
}

int topology_check_ranks(const char *name, const int *ranks, int count, int size)
{
    if (count > 0 && !ranks)
        return error_detail(MPI_ERR_ARG, "%s is NULL", name);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return error_detail(MPI_ERR_RANK, "%s[%d] is %d, but the graph has %d nodes", name, i, ranks[i],
                                size);
    return MPI_SUCCESS;
}
