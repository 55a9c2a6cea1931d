/* Collectives in their three forms, and agreement. The root is chosen so that the observer needs the victim.
 */
#include "matrix.h"

#include <mpix_checkpoint.h>
#include <mpix_quit.h>

/* Large blocks take other algorithms, and wait for their receives. */
enum { BLOCK = LARGE / 4, BLOCK_BYTES = BLOCK * sizeof(int) };
static const int counts[2][RANKS] = {{1, 1, 1}, {BLOCK, BLOCK, BLOCK}};
static const int displacements[RANKS] = {0, BLOCK, 2 * BLOCK};
static const int offsets[RANKS] = {0, BLOCK_BYTES, 2 * BLOCK_BYTES};
static const MPI_Aint wide_offsets[RANKS] = {0, BLOCK_BYTES, (MPI_Aint)2 * BLOCK_BYTES};
static const MPI_Datatype types[RANKS] = {MPI_INT, MPI_INT, MPI_INT};

#define COUNTS counts[c->variant % 2]
#define COUNT COUNTS[0]
#define SEND source_data, COUNT, MPI_INT
#define RECEIVE c->data, COUNT, MPI_INT
#define SEND_V source_data, COUNTS, displacements, MPI_INT
#define RECEIVE_V c->data, COUNTS, displacements, MPI_INT
#define EXCHANGE_W(places) source_data, COUNTS, places, types, c->data, COUNTS, places, types
#define SUM(count) source_data, c->data, count, MPI_INT, MPI_SUM

static void make_ring(struct cell *c)
{
    MPI_Comm world = c->comm;
    MUST(MPI_Cart_create(world, 1, (int[]){RANKS}, (int[]){true}, false, &c->comm));
    MUST(MPI_Comm_free(&world));
}

/* The victim is one group, and the survivors are the other. */
static void make_intercomm(struct cell *c)
{
    MPI_Comm world = c->comm, local;
    MUST(MPI_Comm_split(world, rank == VICTIM, rank, &local));
    MUST(MPI_Intercomm_create(local, 0, world, rank == VICTIM ? BYSTANDER : VICTIM, 0, &c->comm));
    MUST(MPI_Comm_free(&local));
    MUST(MPI_Comm_free(&world));
}

static const struct setup small_or_large = {.is_collective = true, .variants = 2};
static const struct setup ring = {.prepare = make_ring, .is_collective = true, .variants = 2};
const struct setup intercomm = {.prepare = make_intercomm, .is_collective = true};

#define COLLECTIVE(setup, blocking, nonblocking, ...)                                            \
    DEFINE_ROW(setup, waits_and_fails, MPI_SUCCESS, blocking(__VA_ARGS__), #blocking "()", 1);   \
    DEFINE_ROW(setup, waits_and_fails, MPI_SUCCESS, WAIT(nonblocking(__VA_ARGS__, &c->request)), \
               #nonblocking "()", 1);                                                            \
    DEFINE_ROW(setup, waits_and_fails, blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &c->request), \
               WAIT(MPI_Start(&c->request)), #blocking "_init()", 1)

COLLECTIVE(small_or_large, MPI_Barrier, MPI_Ibarrier, c->comm);
COLLECTIVE(small_or_large, MPI_Bcast, MPI_Ibcast, c->data, COUNT, MPI_INT, VICTIM, c->comm);
COLLECTIVE(small_or_large, MPI_Gather, MPI_Igather, SEND, RECEIVE, OBSERVER, c->comm);
COLLECTIVE(small_or_large, MPI_Gatherv, MPI_Igatherv, SEND, RECEIVE_V, OBSERVER, c->comm);
COLLECTIVE(small_or_large, MPI_Scatter, MPI_Iscatter, SEND, RECEIVE, VICTIM, c->comm);
COLLECTIVE(small_or_large, MPI_Scatterv, MPI_Iscatterv, SEND_V, RECEIVE, VICTIM, c->comm);
COLLECTIVE(small_or_large, MPI_Allgather, MPI_Iallgather, SEND, RECEIVE, c->comm);
COLLECTIVE(small_or_large, MPI_Allgatherv, MPI_Iallgatherv, SEND, RECEIVE_V, c->comm);
COLLECTIVE(small_or_large, MPI_Alltoall, MPI_Ialltoall, SEND, RECEIVE, c->comm);
COLLECTIVE(small_or_large, MPI_Alltoallv, MPI_Ialltoallv, SEND_V, RECEIVE_V, c->comm);
COLLECTIVE(small_or_large, MPI_Alltoallw, MPI_Ialltoallw, EXCHANGE_W(offsets), c->comm);
COLLECTIVE(small_or_large, MPI_Reduce, MPI_Ireduce, SUM(COUNT), OBSERVER, c->comm);
COLLECTIVE(small_or_large, MPI_Allreduce, MPI_Iallreduce, SUM(COUNT), c->comm);
COLLECTIVE(small_or_large, MPI_Reduce_scatter, MPI_Ireduce_scatter, SUM(COUNTS), c->comm);
COLLECTIVE(small_or_large, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, SUM(COUNT), c->comm);
COLLECTIVE(small_or_large, MPI_Scan, MPI_Iscan, SUM(COUNT), c->comm);
COLLECTIVE(small_or_large, MPI_Exscan, MPI_Iexscan, SUM(COUNT), c->comm);
COLLECTIVE(ring, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, SEND, RECEIVE, c->comm);
COLLECTIVE(ring, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, SEND, RECEIVE_V, c->comm);
COLLECTIVE(ring, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, SEND, RECEIVE, c->comm);
COLLECTIVE(ring, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, SEND_V, RECEIVE_V, c->comm);
COLLECTIVE(ring, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, EXCHANGE_W(wide_offsets), c->comm);

ROW(intercomm, waits_and_fails, MPI_Barrier(c->comm));
ROW(intercomm, waits_and_fails, MPI_Bcast(RECEIVE, 0, c->comm));
ROW(intercomm, waits_and_fails, MPI_Scatter(SEND, RECEIVE, 0, c->comm));
ROW(intercomm, waits_and_fails, MPI_Allgather(SEND, RECEIVE, c->comm));
ROW(intercomm, waits_and_fails, MPI_Alltoall(SEND, RECEIVE, c->comm));
ROW(intercomm, waits_and_fails, MPI_Allreduce(SUM(COUNT), c->comm));

ROW(together, waits_and_fails, MPIX_Termination_pending(c->comm, c->data));
ROW(intercomm, waits_and_fails, MPIX_Termination_pending(c->comm, c->data));

/* A process saves or restores in one thread at a time. */
static const struct setup in_turn = {.is_collective = true, .needs_job_of_its_own = true};

ROW(together, waits_and_fails, MPIX_Checkpoint_due(c->comm, c->data));
ROW(in_turn, waits_and_fails, MPIX_Checkpoint_save(c->comm));
ROW(in_turn, waits_and_fails, MPIX_Checkpoint_restore(c->comm, c->data));
ROW(in_turn, waits_and_fails, MPIX_Checkpoint_get_count(c->comm, "name", MPI_INT, c->data));

ROW(together, waits_and_fails, START_AND_WAIT(MPI_Barrier_init(c->comm, MPI_INFO_NULL, &c->request)));
REQUEST_ROW(together, succeeds, MPI_Barrier_init(c->comm, MPI_INFO_NULL, &c->request));
REQUEST_ROW(together, waits_and_fails, START(MPI_Barrier_init(c->comm, MPI_INFO_NULL, &c->request)));
REQUEST_ROW(together, waits_and_fails, MPI_Iallreduce(SUM(COUNT), c->comm, &c->request));

/* Agreement and shrinking ignore a revocation and a quit. */

static const struct expectation agrees = {{MPIX_ERR_PROC_FAILED, MPI_SUCCESS, MPI_SUCCESS},
                                          .outlasts_revocation = true};
static const struct expectation shrinks = {SUCCESS_CLASSES, .outlasts_revocation = true};

static int check_shrunken(struct cell *c)
{
    int size;
    MUST(MPI_Comm_size(c->new_comm, &size));
    REQUIRE(size == (event == REVOCATION ? RANKS : RANKS - 1));
    return MPI_Barrier(c->new_comm);
}

ROW(together, agrees, MPIX_Comm_agree(c->comm, c->data));
ROW(intercomm, agrees, MPIX_Comm_agree(c->comm, c->data));
ROW(together, agrees, WAIT(MPIX_Comm_iagree(c->comm, c->data, &c->request)));
ROW(together, shrinks, THEN(MPIX_Comm_shrink(c->comm, &c->new_comm), check_shrunken(c)));
ROW(together, shrinks, THEN(WAIT(MPIX_Comm_ishrink(c->comm, &c->new_comm, &c->request)), check_shrunken(c)));
REQUEST_ROW(together, agrees, MPIX_Comm_iagree(c->comm, c->data, &c->request));
REQUEST_ROW(together, shrinks, MPIX_Comm_ishrink(c->comm, &c->new_comm, &c->request));
