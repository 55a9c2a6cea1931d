/* Three ranks on two processors. Rank 0 has one to itself, so it spins for the others' publications. */
#include "check.h"

#include <sched.h>

static void keep_to_one_processor(int skipped)
{
    cpu_set_t allowed, only;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    CPU_ZERO(&only);
    for (int processor = 0; processor < CPU_SETSIZE; processor++)
        if (CPU_ISSET(processor, &allowed) && skipped-- == 0)
            CPU_SET(processor, &only);
    CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
}

/* Rank 1 can enter each barrier only after rank 0 has polled inside it. */
static void a_writer_needs_an_answer_first(void)
{
    enum { ROUNDS = 20 };
    keep_to_one_processor(world_rank == 0 ? 0 : 1);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request receive = MPI_REQUEST_NULL;
        int value = -1;
        if (world_rank == 0) {
            MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &receive);
            MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else if (world_rank == 1) {
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Ssend(&round, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(world_rank != 0 || value == round);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(a_writer_needs_an_answer_first)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
