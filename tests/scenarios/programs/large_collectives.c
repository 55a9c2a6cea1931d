/* The large-count form of every collective, blocking, nonblocking and persistent, and the barriers. On 3
 * ranks. */
#include "check.h"

enum { RANKS = 3, COUNT = 2, ROOT = 1, ROOM = 4 * RANKS * RANKS, UNTOUCHED = -1 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* Every displacement is this much too large, and its buffer as much too low, so one cut to 32 bits would
 * show. */
#define FAR_BYTES ((MPI_Aint)1 << 40)

static enum form form;
static MPI_Comm comm;
static MPI_Request request;
static int in[ROOM], out[ROOM];

/* Rank r's block has r + 1 elements. The blocks lie in reverse order, with gaps. */
static const MPI_Count uneven[RANKS] = {1, 2, 3};
static const int places[RANKS] = {9, 5, 0};
static MPI_Aint far_places[RANKS], far_bytes[RANKS];
static const MPI_Datatype types[RANKS] = {MPI_INT, MPI_INT, MPI_INT};

static void *far(int *buffer)
{
    return (void *)((uintptr_t)buffer - FAR_BYTES);
}

static int value(int rank, int index)
{
    return 100 * (rank + 1) + index;
}

static void prepare(void)
{
    for (int i = 0; i < ROOM; i++) {
        in[i] = value(world_rank, i);
        out[i] = UNTOUCHED;
    }
}

static void complete(void)
{
    if (form == PERSISTENT)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        MPI_Request_free(&request);
}

#define RUN(blocking, nonblocking, ...)                                                     \
    (prepare(),                                                                             \
     form == BLOCKING      ? blocking##_c(__VA_ARGS__, comm)                                \
     : form == NONBLOCKING ? nonblocking##_c(__VA_ARGS__, comm, &request)                   \
                           : blocking##_init_c(__VA_ARGS__, comm, MPI_INFO_NULL, &request), \
     complete())

/* Takes the block out of the result, so that expect_nothing_else can follow. */
static void expect_block(int place, MPI_Count count, int rank, int first)
{
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(out[place + i], value(rank, first + i));
        out[place + i] = UNTOUCHED;
    }
}

static void expect_nothing_else(void)
{
    for (int i = 0; i < ROOM; i++)
        CHECK_EQUAL(out[i], UNTOUCHED);
}

static void expect_only(MPI_Count count, int rank, int first)
{
    expect_block(0, count, rank, first);
    expect_nothing_else();
}

static void expect_even_blocks(int ranks, int first)
{
    for (int rank = 0; rank < ranks; rank++)
        expect_block(rank * COUNT, COUNT, rank, first);
    expect_nothing_else();
}

static void expect_placed_blocks(int ranks, const MPI_Count *counts, int first)
{
    for (int rank = 0; rank < ranks; rank++)
        expect_block(places[rank], counts[rank], rank, first);
    expect_nothing_else();
}

static void expect_sum(int ranks, MPI_Count count, int first)
{
    for (int i = 0; ranks && i < count; i++) {
        int sum = 0;
        for (int rank = 0; rank < ranks; rank++)
            sum += value(rank, first + i);
        CHECK_EQUAL(out[i], sum);
        out[i] = UNTOUCHED;
    }
    expect_nothing_else();
}

static void rooted(void)
{
    int gathered = world_rank == ROOT ? RANKS : 0;
    RUN(MPI_Bcast, MPI_Ibcast, world_rank == ROOT ? in : out, COUNT, MPI_INT, ROOT);
    expect_only(world_rank == ROOT ? 0 : COUNT, ROOT, 0);
    RUN(MPI_Gather, MPI_Igather, in, COUNT, MPI_INT, out, COUNT, MPI_INT, ROOT);
    expect_even_blocks(gathered, 0);
    RUN(MPI_Gatherv, MPI_Igatherv, in, uneven[world_rank], MPI_INT, far(out), uneven, far_places, MPI_INT,
        ROOT);
    expect_placed_blocks(gathered, uneven, 0);
    RUN(MPI_Scatter, MPI_Iscatter, in, COUNT, MPI_INT, out, COUNT, MPI_INT, ROOT);
    expect_only(COUNT, ROOT, world_rank * COUNT);
    RUN(MPI_Scatterv, MPI_Iscatterv, far(in), uneven, far_places, MPI_INT, out, uneven[world_rank], MPI_INT,
        ROOT);
    expect_only(uneven[world_rank], ROOT, places[world_rank]);
}

static void among_all(void)
{
    const MPI_Count own[RANKS] = {uneven[world_rank], uneven[world_rank], uneven[world_rank]};
    RUN(MPI_Allgather, MPI_Iallgather, in, COUNT, MPI_INT, out, COUNT, MPI_INT);
    expect_even_blocks(RANKS, 0);
    RUN(MPI_Allgatherv, MPI_Iallgatherv, in, uneven[world_rank], MPI_INT, far(out), uneven, far_places,
        MPI_INT);
    expect_placed_blocks(RANKS, uneven, 0);
    RUN(MPI_Alltoall, MPI_Ialltoall, in, COUNT, MPI_INT, out, COUNT, MPI_INT);
    expect_even_blocks(RANKS, world_rank * COUNT);
    RUN(MPI_Alltoallv, MPI_Ialltoallv, far(in), uneven, far_places, MPI_INT, far(out), own, far_places,
        MPI_INT);
    expect_placed_blocks(RANKS, own, places[world_rank]);
    RUN(MPI_Alltoallw, MPI_Ialltoallw, far(in), uneven, far_bytes, types, far(out), own, far_bytes, types);
    expect_placed_blocks(RANKS, own, places[world_rank]);
}

static void reductions(void)
{
    RUN(MPI_Reduce, MPI_Ireduce, in, out, COUNT, MPI_INT, MPI_SUM, ROOT);
    expect_sum(world_rank == ROOT ? RANKS : 0, COUNT, 0);
    RUN(MPI_Allreduce, MPI_Iallreduce, in, out, COUNT, MPI_INT, MPI_SUM);
    expect_sum(RANKS, COUNT, 0);
    RUN(MPI_Reduce_scatter, MPI_Ireduce_scatter, in, out, uneven, MPI_INT, MPI_SUM);
    expect_sum(RANKS, uneven[world_rank], world_rank * (world_rank + 1) / 2);
    RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, COUNT, MPI_INT, MPI_SUM);
    expect_sum(RANKS, COUNT, world_rank * COUNT);
    RUN(MPI_Scan, MPI_Iscan, in, out, COUNT, MPI_INT, MPI_SUM);
    expect_sum(world_rank + 1, COUNT, 0);
    RUN(MPI_Exscan, MPI_Iexscan, in, out, COUNT, MPI_INT, MPI_SUM);
    if (world_rank > 0)
        expect_sum(world_rank, COUNT, 0);
}

/* In a complete graph with loops, each gives the result of its counterpart among all. */
static void among_neighbours(void)
{
    const MPI_Count own[RANKS] = {uneven[world_rank], uneven[world_rank], uneven[world_rank]};
    RUN(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, in, COUNT, MPI_INT, out, COUNT, MPI_INT);
    expect_even_blocks(RANKS, 0);
    RUN(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, in, uneven[world_rank], MPI_INT, far(out), uneven,
        far_places, MPI_INT);
    expect_placed_blocks(RANKS, uneven, 0);
    RUN(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, in, COUNT, MPI_INT, out, COUNT, MPI_INT);
    expect_even_blocks(RANKS, world_rank * COUNT);
    RUN(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, far(in), uneven, far_places, MPI_INT, far(out), own,
        far_places, MPI_INT);
    expect_placed_blocks(RANKS, own, places[world_rank]);
    RUN(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, far(in), uneven, far_bytes, types, far(out), own,
        far_bytes, types);
    expect_placed_blocks(RANKS, own, places[world_rank]);
}

static void every_form_gives_the_result(void)
{
    const int all[RANKS] = {0, 1, 2};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, RANKS, all, MPI_UNWEIGHTED, RANKS, all, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    request = MPI_REQUEST_NULL;
    for (int rank = 0; rank < RANKS; rank++) {
        far_bytes[rank] = FAR_BYTES + places[rank] * (MPI_Aint)sizeof(int);
        far_places[rank] = far_bytes[rank] / (MPI_Aint)sizeof(int);
    }
    for (form = BLOCKING; form < FORMS; form++) {
        rooted();
        among_all();
        reductions();
        among_neighbours();
    }
    MPI_Comm_free(&comm);
}

/* The late rank enters only after each of the others has found the barrier incomplete. */
static void hold_back(int late, MPI_Request *barrier, void (*enter)(MPI_Request *))
{
    if (world_rank == late) {
        for (int i = 1; i < RANKS; i++)
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        enter(barrier);
    } else {
        enter(barrier);
        for (int i = 0, done = 0; i < 100; i++) {
            MPI_Test(barrier, &done, MPI_STATUS_IGNORE);
            CHECK(!done);
        }
        MPI_Send(NULL, 0, MPI_INT, late, 0, MPI_COMM_WORLD);
    }
    MPI_Wait(barrier, MPI_STATUS_IGNORE);
}

static void begin_barrier(MPI_Request *barrier)
{
    MPI_Ibarrier(MPI_COMM_WORLD, barrier);
}

static void start_barrier(MPI_Request *barrier)
{
    MPI_Start(barrier);
}

static void a_barrier_waits_for_the_last_rank(void)
{
    MPI_Request once, persistent;
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
    for (int late = 0; late < RANKS; late++) {
        hold_back(late, &once, begin_barrier);
        hold_back(late, &persistent, start_barrier);
    }
    MPI_Request_free(&persistent);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(every_form_gives_the_result),
                                      CASE(a_barrier_waits_for_the_last_rank)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
