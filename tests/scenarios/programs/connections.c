/* Every rank talks to every other, under limits that the test has set or that a case sets. */
#include "check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>

enum { MAX_RANKS = 64 };

static void talk_to_all(void)
{
    int sent[MAX_RANKS], received[MAX_RANKS] = {0};
    MPI_Request requests[2 * MAX_RANKS];
    for (int rank = 0; rank < world_size; rank++) {
        sent[rank] = world_rank * MAX_RANKS + rank;
        MPI_Irecv(&received[rank], 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[rank]);
        MPI_Isend(&sent[rank], 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[world_size + rank]);
    }
    MPI_Waitall(2 * world_size, requests, MPI_STATUSES_IGNORE);
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(received[rank], rank * MAX_RANKS + world_rank);
}

static struct rlimit descriptor_limit(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    return limit;
}

static int count_descriptors_that_select_takes(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < FD_SETSIZE; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void take_all_descriptors(void)
{
    while (dup(STDERR_FILENO) >= 0)
        continue;
}

/* The library's other thread may hold a small number for a moment, until it has moved a new socket up. Once
 * all have talked, it makes no more. */
static void leave_the_small_numbers_alone(void)
{
    enum { SLACK = 2 };
    int before = count_descriptors_that_select_takes();
    talk_to_all();
    CHECK(count_descriptors_that_select_takes() <= before + SLACK);
}

static void go_past_the_soft_limit(void)
{
    enum { SOFT_LIMIT = 64 };
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){SOFT_LIMIT, descriptor_limit().rlim_max}) == 0);
    take_all_descriptors();
    talk_to_all();
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL((long long)descriptor_limit().rlim_cur, SOFT_LIMIT);
    close_range(SOFT_LIMIT - 8, SOFT_LIMIT - 1, 0); /* for the leak checker */
}

/* Rank 1 keeps SPARE descriptors free, and rank CALLER sends the first message. */
static void reach_the_hard_limit(void)
{
    enum { HARD_LIMIT = 100 };
    int caller = (int)strtol(variable_or("CALLER", "0"), NULL, 10);
    if (world_rank == 1) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){HARD_LIMIT, HARD_LIMIT}) == 0);
        take_all_descriptors();
        for (long spare = strtol(variable_or("SPARE", "0"), NULL, 10); spare > 0; spare--)
            close(HARD_LIMIT - (int)spare);
        CHECK(mkdir("limited", 0700) == 0);
    }
    while (access("limited", F_OK) != 0)
        usleep(1000);
    if (world_rank == caller)
        MPI_Ssend(NULL, 0, MPI_BYTE, 1 - caller, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, caller, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void lock_new_memory(void)
{
    CHECK(mlockall(MCL_FUTURE) == 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(talk_to_all), CASE(leave_the_small_numbers_alone),
                                             CASE(go_past_the_soft_limit), CASE(reach_the_hard_limit),
                                             CASE(lock_new_memory)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
