/* Collectives. BYTES is the buffer of a broadcast or a reduction, and otherwise one rank's block. */
#include "operation.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static int counts[MOST_RANKS], places[MOST_RANKS], double_counts[MOST_RANKS];
static MPI_Aint wide_places[MOST_RANKS];
static MPI_Datatype types[MOST_RANKS];
static MPI_Comm ring;
static MPI_Request request;
static MPI_Op user_sum;

/* The root moves on, so that one call does not overlap the next. */
static int next_root(void)
{
    static int root;
    root = (root + 1) % size;
    return root;
}

static void fill_arrays(void)
{
    for (int i = 0; i < size; i++) {
        counts[i] = bytes;
        double_counts[i] = bytes / 8;
        wide_places[i] = places[i] = i * bytes;
        types[i] = MPI_BYTE;
    }
}

static void open_ring(void)
{
    fill_arrays();
    MPI_Cart_create(comm, 1, &size, (int[]){1}, 0, &ring);
}

static void free_ring(void)
{
    MPI_Comm_free(&ring);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((double *)inout)[i] += ((double *)in)[i];
}

static void create_op(void)
{
    MPI_Op_create(add, 1, &user_sum);
}

static void free_op(void)
{
    MPI_Op_free(&user_sum);
}

static void start_and_wait(void)
{
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void free_request(void)
{
    MPI_Request_free(&request);
}

static void bcast(void)
{
    int root = next_root();
    MPI_Bcast(rank == root ? sent : received, bytes, MPI_BYTE, root, comm);
}

static void ibcast(void)
{
    int root = next_root();
    MPI_Ibcast(rank == root ? sent : received, bytes, MPI_BYTE, root, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#define BLOCKS sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE
#define SENT_BLOCKS sent, counts, places, MPI_BYTE
#define RECEIVED_BLOCKS received, counts, places, MPI_BYTE
#define SUM sent, received, bytes / 8, MPI_DOUBLE, MPI_SUM
#define DEFINE(name, ...)  \
    static void name(void) \
    {                      \
        __VA_ARGS__;       \
    }
#define DEFINE_AND_WAIT(name, call) DEFINE(name, call; MPI_Wait(&request, MPI_STATUS_IGNORE))

DEFINE(barrier, MPI_Barrier(comm))
DEFINE(gather, MPI_Gather(BLOCKS, next_root(), comm))
DEFINE(gatherv, MPI_Gatherv(sent, bytes, MPI_BYTE, RECEIVED_BLOCKS, next_root(), comm))
DEFINE(scatter, MPI_Scatter(BLOCKS, next_root(), comm))
DEFINE(scatterv, MPI_Scatterv(SENT_BLOCKS, received, bytes, MPI_BYTE, next_root(), comm))
DEFINE(allgather, MPI_Allgather(BLOCKS, comm))
DEFINE(allgatherv, MPI_Allgatherv(sent, bytes, MPI_BYTE, RECEIVED_BLOCKS, comm))
DEFINE(alltoall, MPI_Alltoall(BLOCKS, comm))
DEFINE(alltoallv, MPI_Alltoallv(SENT_BLOCKS, RECEIVED_BLOCKS, comm))
DEFINE(alltoallw, MPI_Alltoallw(sent, counts, places, types, received, counts, places, types, comm))
DEFINE(reduce, MPI_Reduce(SUM, next_root(), comm))
DEFINE(allreduce, MPI_Allreduce(SUM, comm))
DEFINE(allreduce_user_op, MPI_Allreduce(sent, received, bytes / 8, MPI_DOUBLE, user_sum, comm))
DEFINE(reduce_scatter, MPI_Reduce_scatter(sent, received, double_counts, MPI_DOUBLE, MPI_SUM, comm))
DEFINE(reduce_scatter_block, MPI_Reduce_scatter_block(SUM, comm))
DEFINE(scan, MPI_Scan(SUM, comm))
DEFINE(exscan, MPI_Exscan(SUM, comm))
DEFINE(reduce_local, MPI_Reduce_local(SUM))
DEFINE(neighbor_allgather, MPI_Neighbor_allgather(BLOCKS, ring))
DEFINE(neighbor_allgatherv, MPI_Neighbor_allgatherv(sent, bytes, MPI_BYTE, RECEIVED_BLOCKS, ring))
DEFINE(neighbor_alltoall, MPI_Neighbor_alltoall(BLOCKS, ring))
DEFINE(neighbor_alltoallv, MPI_Neighbor_alltoallv(SENT_BLOCKS, RECEIVED_BLOCKS, ring))
DEFINE(neighbor_alltoallw,
       MPI_Neighbor_alltoallw(sent, counts, wide_places, types, received, counts, wide_places, types, ring))
DEFINE_AND_WAIT(ibarrier, MPI_Ibarrier(comm, &request))
DEFINE_AND_WAIT(iallreduce, MPI_Iallreduce(SUM, comm, &request))
DEFINE_AND_WAIT(ialltoall, MPI_Ialltoall(BLOCKS, comm, &request))
DEFINE(init_allreduce, MPI_Allreduce_init(SUM, comm, MPI_INFO_NULL, &request))
DEFINE(init_alltoall, MPI_Alltoall_init(BLOCKS, comm, MPI_INFO_NULL, &request))
DEFINE(agree, MPIX_Comm_agree(comm, &(int){1}))

const struct operation collective_operations[] = {
    {"barrier", barrier, 1, NULL, NULL},
    {"bcast", bcast, 1, NULL, NULL},
    {"gather", gather, 1, NULL, NULL},
    {"gatherv", gatherv, 1, fill_arrays, NULL},
    {"scatter", scatter, 1, NULL, NULL},
    {"scatterv", scatterv, 1, fill_arrays, NULL},
    {"allgather", allgather, 1, NULL, NULL},
    {"allgatherv", allgatherv, 1, fill_arrays, NULL},
    {"alltoall", alltoall, 1, NULL, NULL},
    {"alltoallv", alltoallv, 1, fill_arrays, NULL},
    {"alltoallw", alltoallw, 1, fill_arrays, NULL},
    {"reduce", reduce, 1, NULL, NULL},
    {"allreduce", allreduce, 1, NULL, NULL},
    {"allreduce_user_op", allreduce_user_op, 1, create_op, free_op},
    {"reduce_scatter", reduce_scatter, 1, fill_arrays, NULL},
    {"reduce_scatter_block", reduce_scatter_block, 1, NULL, NULL},
    {"scan", scan, 1, NULL, NULL},
    {"exscan", exscan, 1, NULL, NULL},
    {"reduce_local", reduce_local, 1, NULL, NULL},
    {"neighbor_allgather", neighbor_allgather, 1, open_ring, free_ring},
    {"neighbor_allgatherv", neighbor_allgatherv, 1, open_ring, free_ring},
    {"neighbor_alltoall", neighbor_alltoall, 1, open_ring, free_ring},
    {"neighbor_alltoallv", neighbor_alltoallv, 1, open_ring, free_ring},
    {"neighbor_alltoallw", neighbor_alltoallw, 1, open_ring, free_ring},
    {"ibarrier", ibarrier, 1, NULL, NULL},
    {"ibcast", ibcast, 1, NULL, NULL},
    {"iallreduce", iallreduce, 1, NULL, NULL},
    {"ialltoall", ialltoall, 1, NULL, NULL},
    {"persistent_allreduce", start_and_wait, 1, init_allreduce, free_request},
    {"persistent_alltoall", start_and_wait, 1, init_alltoall, free_request},
    {"agree", agree, 1, NULL, NULL},
    {0},
};
