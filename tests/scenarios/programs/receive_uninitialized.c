/* A correct program for valgrind: it receives into memory that it has never written, and branches on all of
 * it. */
#include "check.h"

#include <stdbool.h>

enum { LONGEST = 1 << 21, ROUNDS = 4 };

static int *numbers(int count)
{
    int *values = malloc((size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = i;
    return values;
}

static void check_and_free(int *values, int count)
{
    for (int i = 0; i < count; i += 64)
        CHECK(values[i] == i);
    free(values);
}

/* The sender tests in a loop and never sleeps, so over shared memory it writes a part of a long message
 * itself. */
static void messages(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int count = 1; count <= LONGEST; count *= 8) {
            int *values = world_rank == 0 ? numbers(count) : malloc((size_t)count * sizeof *values);
            MPI_Request request;
            if (world_rank == 0)
                MPI_Isend(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
            else
                MPI_Irecv(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
            for (int done = false; !done;)
                MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            check_and_free(values, count);
        }
    }
}

static void collectives(void)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &comm);
    for (int count = 1; count <= LONGEST; count *= 64) {
        int *own = numbers(count), *largest = malloc((size_t)count * sizeof *largest);
        MPI_Allreduce(own, largest, count, MPI_INT, MPI_MAX, comm);
        check_and_free(largest, count);
        free(own);
    }
    int flag = 1;
    MPIX_Comm_agree(comm, &flag);
    CHECK(flag == 1);
    MPI_Comm_free(&comm);
}

static void windows(void)
{
    enum { COUNT = 5000 };
    int *own = numbers(COUNT), *fetched = malloc(COUNT * sizeof *fetched);
    MPI_Win window;
    MPI_Win_create(own, COUNT * sizeof *own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock(MPI_LOCK_SHARED, 1 - world_rank, 0, window);
    MPI_Get(fetched, COUNT, MPI_INT, 1 - world_rank, 0, COUNT, MPI_INT, window);
    MPI_Win_unlock(1 - world_rank, window);
    MPI_Win_free(&window);
    check_and_free(fetched, COUNT);
    free(own);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(messages), CASE(collectives), CASE(windows)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
