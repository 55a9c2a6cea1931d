/* Sends that must be done with their buffer at once, between two ranks of a host. */
#include "check.h"

#include <fcntl.h>

enum { MAX_BYTES = 200000 }; /* above the eager limit, and within the room of an empty ring */

static void fill_for_round(int *values, int count, int round)
{
    for (int i = 0; i < count; i++)
        values[i] = i * 31 + round;
}

/* The ring takes the first messages whole and one in part, since the receiver stays away until all are sent.
 * The sender overwrites its buffer each time. */
static void buffered_sends_fill_the_ring(void)
{
    enum { ROUNDS = 24, LONG = MAX_BYTES / sizeof(int), SHORT = 7000 };
    static int values[LONG], expected[LONG];
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int round = 0; world_rank == 0 && round < ROUNDS; round++) {
        fill_for_round(values, LONG, round);
        MPI_Bsend(values, round % 8 ? SHORT : LONG, MPI_INT, 1, 0, MPI_COMM_WORLD);
        /* Above the eager limit, and yet it has left. */
        MPI_Request flush;
        int is_flushed = 0;
        MPI_Buffer_iflush(&flush);
        MPI_Test(&flush, &is_flushed, MPI_STATUS_IGNORE);
        CHECK(is_flushed || round > 0);
        if (!is_flushed)
            MPI_Request_free(&flush);
    }
    if (world_rank == 0)
        CHECK(close(creat("sent", 0600)) == 0);
    while (access("sent", F_OK) != 0)
        usleep(1000);
    for (int round = 0; world_rank == 1 && round < ROUNDS; round++) {
        fill_for_round(expected, LONG, round);
        MPI_Recv(values, LONG, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(values, expected, (round % 8 ? SHORT : LONG) * sizeof(int)) == 0);
    }
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
}

static void replace_every_other_element(void)
{
    enum { COUNT = MAX_BYTES / sizeof(int) };
    static int values[COUNT];
    int other = 1 - world_rank;
    for (int elements = 3; elements < COUNT / 2; elements *= 3) {
        MPI_Datatype strided;
        MPI_Type_vector(elements, 1, 2, MPI_INT, &strided);
        MPI_Type_commit(&strided);
        fill_for_round(values, COUNT, world_rank);
        MPI_Sendrecv_replace(values, 1, strided, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT; i++)
            CHECK(values[i] == i * 31 + (i % 2 == 0 && i < 2 * elements ? other : world_rank));
        MPI_Type_free(&strided);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(buffered_sends_fill_the_ring),
                                             CASE(replace_every_other_element)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
