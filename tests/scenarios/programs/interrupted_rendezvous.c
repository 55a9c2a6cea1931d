/* Rank 0 sends long messages to rank 1, and a failure or a revocation cuts them short. Success must come with
 * the right data, and a buffer that is given back must be left alone. */
#include "check.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

enum { WINDOW = 7, MIB = 1 << 20, LONGEST = MIB * 3 / 2 };

static unsigned char buffers[WINDOW][LONGEST];
static MPI_Request requests[WINDOW];
static int lengths[WINDOW];

static bool is_all(const unsigned char *bytes, size_t length, int value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static void start(int i, int length, int value, MPI_Comm comm)
{
    lengths[i] = length;
    if (world_rank == 0)
        MPI_Isend(memset(buffers[i], value, (size_t)length), length, MPI_BYTE, 1, 0, comm, &requests[i]);
    else
        MPI_Irecv(buffers[i], length, MPI_BYTE, 0, 0, comm, &requests[i]);
}

static int take_back(int i, int error, int value)
{
    CHECK(error || is_all(buffers[i], (size_t)lengths[i], value));
    memset(buffers[i], 0, (size_t)lengths[i]);
    return error;
}

static int finish_all(int value)
{
    int error = MPI_SUCCESS;
    for (int i = 0; i < WINDOW; i++)
        if (requests[i] != MPI_REQUEST_NULL)
            error |= take_back(i, MPI_Wait(&requests[i], MPI_STATUS_IGNORE), value);
    return error;
}

static void take_what_is_finished(int value)
{
    for (int i = 0, is_finished; i < WINDOW; i++) {
        if (requests[i] == MPI_REQUEST_NULL)
            continue;
        int error = MPI_Test(&requests[i], &is_finished, MPI_STATUS_IGNORE);
        if (is_finished)
            take_back(i, error, value);
    }
}

static void stream_until_error(MPI_Comm comm, uint64_t seed)
{
    for (int error = MPI_SUCCESS, value = 1; !error; value = 1 + value % 255) {
        for (int i = 0; i < WINDOW; i++)
            start(i, 1 + (int)random_below(&seed, LONGEST), value, comm);
        error = finish_all(value);
    }
}

static void check_that_nothing_came_late(MPI_Comm comm)
{
    MPIX_Comm_agree(comm, &(int){1});
    CHECK(is_all((unsigned char *)buffers, sizeof buffers, 0));
}

static void revoked_at_random(void)
{
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (world_rank == 2) {
            usleep((unsigned)random_below(&seed, 5000));
            MPIX_Comm_revoke(comm);
        } else {
            stream_until_error(comm, round);
        }
        check_that_nothing_came_late(comm);
        MPI_Comm_free(&comm);
    }
}

static void until_killed(void)
{
    stream_until_error(MPI_COMM_WORLD, 1);
    check_that_nothing_came_late(MPI_COMM_WORLD);
}

static void await_stop(int pid)
{
    char path[32], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    while (state != 'T') {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*s %*s %c", &state) == 1);
        fclose(file);
        sched_yield();
    }
}

/* Rank 0 fills the sockets while rank 1 is stopped, and then stops in its turn. So rank 1 is left with a part
 * of a message. Returns the other's process id. */
static int stall(void)
{
    int pids[2], own = getpid();
    MPI_Allgather(&own, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
    int other = pids[1 - world_rank];
    if (world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        await_stop(other);
    }
    for (int i = 0; i < WINDOW; i++)
        start(i, MIB, 1, MPI_COMM_WORLD);
    if (world_rank == 0)
        kill(other, SIGCONT);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    raise(SIGSTOP);
    if (world_rank == 1)
        await_stop(other);
    for (int pass = 0; pass < 100; pass++)
        take_what_is_finished(1);
    return other;
}

static void revoked_in_a_stall(void)
{
    int other = stall();
    if (world_rank == 1) {
        MPIX_Comm_revoke(MPI_COMM_WORLD);
        take_what_is_finished(1);
        kill(other, SIGCONT);
    }
    finish_all(1);
    check_that_nothing_came_late(MPI_COMM_WORLD);
}

static void killed_in_a_stall(void)
{
    kill(stall(), SIGKILL);
    finish_all(1);
    check_that_nothing_came_late(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(revoked_at_random), CASE(until_killed), CASE(revoked_in_a_stall),
                                      CASE(killed_in_a_stall)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
