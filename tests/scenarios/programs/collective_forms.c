/* What sets the nonblocking and persistent collectives apart: many are under way at once, and some start
 * again. */
#include "any_collective.h"

/* Eager, and large enough for the rendezvous protocol and the algorithms for large buffers. */
static const struct {
    int count, stride;
} shapes[] = {{3, 1}, {20000, 1}, {9000, 2}};

static void for_each_communicator_and_shape(void (*try)(struct collective **all, int kinds))
{
    MPI_Comm comms[] = {make_ring(), make_intercomm()};
    for (int inter = 0; inter < 2; inter++) {
        int kinds = inter ? INTERCOMM_KINDS : KINDS;
        for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
            struct collective *all[KINDS];
            for (int kind = 0; kind < kinds; kind++)
                all[kind] = collective_create(kind, comms[inter], shapes[shape].count, shapes[shape].stride);
            try(all, kinds);
            for (int kind = 0; kind < kinds; kind++)
                collective_free(all[kind]);
        }
        MPI_Comm_free(&comms[inter]);
    }
}

static void finish(struct collective *collective)
{
    MPI_Wait(&collective->request, MPI_STATUS_IGNORE);
    collective_check(collective);
}

static void restart_each(struct collective **all, int kinds)
{
    for (int kind = 0; kind < kinds; kind++) {
        collective_call(all[kind], PERSISTENT);
        for (unsigned start = 1; start <= 3; start++) {
            collective_fill(all[kind], start);
            MPI_Start(&all[kind]->request);
            finish(all[kind]);
        }
    }
}

static void restart(void)
{
    for_each_communicator_and_shape(restart_each);
}

/* The ranks take turns, from the highest down. Each has then issued the first steps of all its collectives
 * before the next rank has issued any, and only the tags keep their later steps apart. */
static void await_turn(void)
{
    if (world_rank + 1 < world_size)
        MPI_Recv(NULL, 0, MPI_BYTE, world_rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void pass_turn(void)
{
    if (world_rank > 0)
        MPI_Send(NULL, 0, MPI_BYTE, world_rank - 1, 0, MPI_COMM_WORLD);
}

static void overlap_nonblocking(struct collective **all, int kinds)
{
    struct collective *blocking = collective_create(ALLREDUCE, all[0]->comm, 5, 1);
    collective_fill(blocking, KINDS);
    await_turn();
    for (int kind = 0; kind < kinds; kind++) {
        collective_fill(all[kind], (unsigned)kind);
        collective_call(all[kind], NONBLOCKING);
    }
    pass_turn();
    collective_call(blocking, BLOCKING);
    collective_check(blocking);
    collective_free(blocking);
    for (int kind = kinds - 1; kind >= 0; kind--)
        finish(all[kind]);
}

static void overlap(void)
{
    for_each_communicator_and_shape(overlap_nonblocking);
}

static void start_in_differing_orders(struct collective **all, int kinds)
{
    for (int kind = 0; kind < kinds; kind++)
        collective_call(all[kind], PERSISTENT);
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < kinds; i++) {
            int kind = (i + 5 * round * world_rank) % kinds;
            collective_fill(all[kind], (unsigned)(round * KINDS + kind));
            MPI_Start(&all[kind]->request);
        }
        for (int kind = 0; kind < kinds; kind++)
            finish(all[kind]);
    }
}

static void start_in_any_order(void)
{
    for_each_communicator_and_shape(start_in_differing_orders);
}

/* A barrier has no data to check. Rank 0 has not entered while it waits for the others to have tested. */
static void barrier_waits_at_every_start(void)
{
    MPI_Request persistent, nonblocking;
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
    for (int start = 0; start < 4; start++) {
        MPI_Request *request = start < 3 ? &persistent : &nonblocking;
        for (int rank = 1; world_rank == 0 && rank < world_size; rank++)
            MPI_Recv(NULL, 0, MPI_BYTE, rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (request == &persistent)
            MPI_Start(request);
        else
            MPI_Ibarrier(MPI_COMM_WORLD, request);
        if (world_rank > 0) {
            int done = 0;
            MPI_Test(request, &done, MPI_STATUS_IGNORE);
            CHECK(!done);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
        }
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&persistent);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(restart), CASE(overlap), CASE(start_in_any_order),
                                      CASE(barrier_waits_at_every_start)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
