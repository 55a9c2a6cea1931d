/* Any of the standard's 22 collectives as an object with buffers of its own, so that a test can run each in
 * any form, restart it with fresh data, or have many under way. */
#pragma once

#include "check.h"

#include <stdbool.h>

enum kind {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    /* The rest need an intracommunicator, and the last five one that is a ring. */
    SCAN,
    EXSCAN,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    KINDS,
    INTERCOMM_KINDS = SCAN
};
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { MAX_PEERS = 16 };

/* The root is world rank 0. The groups of an intercommunicator have the same size. */
struct collective {
    enum kind kind;
    MPI_Comm comm;
    int count, stride; /* elements in a block, and integers from one element to the next */
    int rank, size, root;
    bool gets_from_root;
    int peers[MAX_PEERS]; /* the world ranks of those whose data arrives here */
    MPI_Datatype type, types[MAX_PEERS];
    int counts[MAX_PEERS], offsets[MAX_PEERS], byte_offsets[MAX_PEERS];
    MPI_Aint address_offsets[MAX_PEERS];
    unsigned *in, *out, salt;
    MPI_Request request;
};

static inline MPI_Comm make_ring(void)
{
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    return ring;
}

static inline MPI_Comm make_intercomm(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &inter);
    MPI_Comm_free(&half);
    return inter;
}

static inline size_t collective_integers(const struct collective *c)
{
    return (size_t)(c->size + 1) * (size_t)c->count * (size_t)c->stride;
}

/* `comm` is from make_ring or make_intercomm. */
static inline struct collective *collective_create(enum kind kind, MPI_Comm comm, int count, int stride)
{
    struct collective *c = malloc(sizeof *c);
    *c = (struct collective){kind, comm, count, stride, .request = MPI_REQUEST_NULL};
    int inter = 0;
    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &c->rank);
    MPI_Comm_size(comm, &c->size);
    CHECK(c->size <= MAX_PEERS);
    c->gets_from_root = !inter || world_rank % 2;
    c->root = c->gets_from_root ? 0 : world_rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    c->type = MPI_UNSIGNED;
    if (stride > 1) {
        MPI_Type_create_resized(MPI_UNSIGNED, 0, stride * (MPI_Aint)sizeof(unsigned), &c->type);
        MPI_Type_commit(&c->type);
    }
    for (int i = 0; i < c->size; i++) {
        c->peers[i] = inter ? 2 * i + 1 - world_rank % 2 : i;
        c->types[i] = c->type;
        c->counts[i] = count;
        c->offsets[i] = i * count;
        c->address_offsets[i] = c->byte_offsets[i] = i * count * stride * (int)sizeof(unsigned);
    }
    c->in = calloc(collective_integers(c), sizeof(unsigned));
    c->out = calloc(collective_integers(c), sizeof(unsigned));
    return c;
}

static inline void collective_free(struct collective *c)
{
    if (c->request != MPI_REQUEST_NULL)
        MPI_Request_free(&c->request);
    if (c->stride > 1)
        MPI_Type_free(&c->type);
    free(c->in);
    free(c->out);
    free(c);
}

static inline unsigned collective_value(const struct collective *c, int owner, int index)
{
    return (unsigned)(owner + 1) * 2654435761U + (unsigned)index * 40503U + c->salt * 7919U;
}

/* Each salt gives other data. */
static inline void collective_fill(struct collective *c, unsigned salt)
{
    c->salt = salt;
    memset(c->out, 0, collective_integers(c) * sizeof(unsigned));
    unsigned *input = c->kind == BCAST && world_rank == 0 ? c->out : c->in;
    for (int i = 0; i < c->size * c->count; i++)
        input[(size_t)i * (size_t)c->stride] = collective_value(c, world_rank, i);
}

#define IN_FORM(blocking, nonblocking, ...)                        \
    (form == BLOCKING      ? blocking(__VA_ARGS__)                 \
     : form == NONBLOCKING ? nonblocking(__VA_ARGS__, &c->request) \
                           : blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &c->request))

/* Makes the one call of this form: a nonblocking one is not waited for, and a persistent one not started. */
static inline int collective_call(struct collective *c, enum form form)
{
    int n = c->count, root = c->root, *counts = c->counts, *offsets = c->offsets;
    unsigned *in = c->in, *out = c->out;
    MPI_Datatype type = c->type;
    MPI_Comm comm = c->comm;
    switch (c->kind) {
    case BARRIER:
        return IN_FORM(MPI_Barrier, MPI_Ibarrier, comm);
    case BCAST:
        return IN_FORM(MPI_Bcast, MPI_Ibcast, out, n, type, root, comm);
    case GATHER:
        return IN_FORM(MPI_Gather, MPI_Igather, in, n, type, out, n, type, root, comm);
    case GATHERV:
        return IN_FORM(MPI_Gatherv, MPI_Igatherv, in, n, type, out, counts, offsets, type, root, comm);
    case SCATTER:
        return IN_FORM(MPI_Scatter, MPI_Iscatter, in, n, type, out, n, type, root, comm);
    case SCATTERV:
        return IN_FORM(MPI_Scatterv, MPI_Iscatterv, in, counts, offsets, type, out, n, type, root, comm);
    case ALLGATHER:
        return IN_FORM(MPI_Allgather, MPI_Iallgather, in, n, type, out, n, type, comm);
    case ALLGATHERV:
        return IN_FORM(MPI_Allgatherv, MPI_Iallgatherv, in, n, type, out, counts, offsets, type, comm);
    case ALLTOALL:
        return IN_FORM(MPI_Alltoall, MPI_Ialltoall, in, n, type, out, n, type, comm);
    case ALLTOALLV:
        return IN_FORM(MPI_Alltoallv, MPI_Ialltoallv, in, counts, offsets, type, out, counts, offsets, type,
                       comm);
    case ALLTOALLW:
        return IN_FORM(MPI_Alltoallw, MPI_Ialltoallw, in, counts, c->byte_offsets, c->types, out, counts,
                       c->byte_offsets, c->types, comm);
    case REDUCE:
        return IN_FORM(MPI_Reduce, MPI_Ireduce, in, out, n, type, MPI_SUM, root, comm);
    case ALLREDUCE:
        return IN_FORM(MPI_Allreduce, MPI_Iallreduce, in, out, n, type, MPI_SUM, comm);
    case REDUCE_SCATTER:
        return IN_FORM(MPI_Reduce_scatter, MPI_Ireduce_scatter, in, out, counts, type, MPI_SUM, comm);
    case REDUCE_SCATTER_BLOCK:
        return IN_FORM(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, n, type, MPI_SUM, comm);
    case SCAN:
        return IN_FORM(MPI_Scan, MPI_Iscan, in, out, n, type, MPI_SUM, comm);
    case EXSCAN:
        return IN_FORM(MPI_Exscan, MPI_Iexscan, in, out, n, type, MPI_SUM, comm);
    case NEIGHBOR_ALLGATHER:
        return IN_FORM(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, in, n, type, out, n, type, comm);
    case NEIGHBOR_ALLGATHERV:
        return IN_FORM(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, in, n, type, out, counts, offsets,
                       type, comm);
    case NEIGHBOR_ALLTOALL:
        return IN_FORM(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, in, n, type, out, n, type, comm);
    case NEIGHBOR_ALLTOALLV:
        return IN_FORM(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, in, counts, offsets, type, out,
                       counts, offsets, type, comm);
    default:
        return IN_FORM(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, in, counts, c->address_offsets,
                       c->types, out, counts, c->address_offsets, c->types, comm);
    }
}

/* The block is the sum of these owners' blocks `source`. */
static inline void expect_sum(const struct collective *c, int block, const int *owners, int count, int source)
{
    for (int i = 0; i < c->count; i++) {
        unsigned sum = 0;
        for (int owner = 0; owner < count; owner++)
            sum += collective_value(c, owners[owner], source * c->count + i);
        CHECK_EQUAL(c->out[(size_t)(block * c->count + i) * (size_t)c->stride], sum);
    }
}

static inline void expect_block_of_each(const struct collective *c, int source)
{
    for (int i = 0; i < c->size; i++)
        expect_sum(c, i, &c->peers[i], 1, source);
}

static inline void expect_blocks_of_neighbours(const struct collective *c, int source_below)
{
    expect_sum(c, 0, &c->peers[(c->rank + c->size - 1) % c->size], 1, source_below);
    expect_sum(c, 1, &c->peers[(c->rank + 1) % c->size], 1, 0);
}

static inline void collective_check(const struct collective *c)
{
    switch (c->kind) {
    case BARRIER:
        break;
    case BCAST:
    case SCATTER:
    case SCATTERV:
        if (c->gets_from_root)
            expect_sum(c, 0, c->peers, 1, c->kind == BCAST ? 0 : c->rank);
        break;
    case GATHER:
    case GATHERV:
        if (world_rank == 0)
            expect_block_of_each(c, 0);
        break;
    case ALLGATHER:
    case ALLGATHERV:
        expect_block_of_each(c, 0);
        break;
    case ALLTOALL:
    case ALLTOALLV:
    case ALLTOALLW:
        expect_block_of_each(c, c->rank);
        break;
    case REDUCE:
    case ALLREDUCE:
        if (c->kind == ALLREDUCE || world_rank == 0)
            expect_sum(c, 0, c->peers, c->size, 0);
        break;
    case REDUCE_SCATTER:
    case REDUCE_SCATTER_BLOCK:
        expect_sum(c, 0, c->peers, c->size, c->rank);
        break;
    case SCAN:
        expect_sum(c, 0, c->peers, c->rank + 1, 0);
        break;
    case EXSCAN:
        if (c->rank > 0)
            expect_sum(c, 0, c->peers, c->rank, 0);
        break;
    case NEIGHBOR_ALLGATHER:
    case NEIGHBOR_ALLGATHERV:
        expect_blocks_of_neighbours(c, 0);
        break;
    default:
        expect_blocks_of_neighbours(c, 1);
    }
}
