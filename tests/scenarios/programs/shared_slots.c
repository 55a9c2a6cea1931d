/* What is particular to collectives that go through the slots of a host. */
#include "check.h"

#include <mpix_quit.h>
#include <pthread.h>

enum { TOKEN_TAG = 1 };

static void allreduce_and_check(MPI_Comm comm, int round)
{
    int size, rank, sum = 0;
    MPI_Comm_size(comm, &size);
    MPI_Comm_rank(comm, &rank);
    MPI_Allreduce(&(int){round + rank}, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(sum, size * round + size * (size - 1) / 2);
}

/* The first few collectives are messages, while the readers subscribe. */
static void subscribe(void)
{
    for (int round = 0; round < 8; round++) {
        allreduce_and_check(MPI_COMM_WORLD, round);
        MPI_Bcast(&(int){0}, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

/* Rank 0 lets the others go on. */
static void pass_token(void)
{
    if (world_rank)
        MPI_Recv(NULL, 0, MPI_INT, 0, TOKEN_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int rank = 1; world_rank == 0 && rank < world_size; rank++)
        MPI_Send(NULL, 0, MPI_INT, rank, TOKEN_TAG, MPI_COMM_WORLD);
}

/* Looks at the first word of the payload wherever in shared memory a slot could be (slot_layout.h). */
static int count_slots_that_hold(uint64_t value)
{
    enum { SLOT_BYTES = 256, HEADER_BYTES = 32 };
    int count = 0;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t slot = strtoul(line, &rest, 16);
        uintptr_t end = strtoul(rest + 1, &rest, 16);
        for (; strncmp(rest, " rw-s", 5) == 0 && slot < end; slot += SLOT_BYTES)
            count += *(const uint64_t *)(slot + HEADER_BYTES) == value;
    }
    fclose(maps);
    return count;
}

static void print_slots_of_ten_bcasts(void)
{
    uint64_t value = UINT64_C(0x5107510751075107);
    subscribe();
    for (int i = 0; i < 10; i++)
        MPI_Bcast(&value, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("%d\n", count_slots_that_hold(value));
    pass_token();
}

/* Some values are in slots and the rest are messages, and the readers must still get them in order. */
static void root_runs_ahead(void)
{
    enum { VALUES = 500 };
    int value;
    MPI_Request request;
    MPI_Bcast_init(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    subscribe();
    for (int persistent = 0; persistent <= 1; persistent++) {
        for (int i = 0; i < 2 * VALUES; i++) {
            if (i == (world_rank ? 0 : VALUES))
                pass_token();
            value = world_rank ? -1 : i;
            if (persistent) {
                MPI_Start(&request);
                MPI_Wait(&request, MPI_STATUS_IGNORE);
            } else {
                MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
            }
            CHECK_EQUAL(value, i);
        }
    }
    MPI_Request_free(&request);
}

/* There are more collectives under way than slots and pages, and the ranks start them in opposite orders. */
static void communicators_share_the_slots(void)
{
    enum { COMMS = 150, COUNT = 3000 };
    static MPI_Comm comms[COMMS];
    static MPI_Request requests[COMMS];
    static int values[COMMS][COUNT];
    subscribe();
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int turn = 0; turn < COMMS; turn++) {
        int i = world_rank % 2 ? turn : COMMS - 1 - turn;
        values[i][0] = values[i][COUNT - 1] = i + world_rank;
        MPI_Iallreduce(MPI_IN_PLACE, values[i], i % 2 ? COUNT : 1, MPI_INT, MPI_MAX, comms[i], &requests[i]);
    }
    MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COMMS; i++) {
        CHECK_EQUAL(values[i][i % 2 ? COUNT - 1 : 0], i + world_size - 1);
        MPI_Comm_free(&comms[i]);
    }
}

static void *allreduce_often(void *comm)
{
    for (int round = 0; round < 300; round++) {
        /* So late that the other ranks' threads sleep. */
        if (round % 100 == 99 && world_rank == round / 100 % world_size)
            usleep(80000);
        allreduce_and_check(*(MPI_Comm *)comm, round);
    }
    return NULL;
}

static void threads_sleep_and_are_woken(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, allreduce_often, &comms[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

static void root_quits_before_the_others_read(void)
{
    int values[2] = {0};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    subscribe();
    if (world_rank == 0) {
        MPI_Bcast((int[]){4, 2}, 2, MPI_INT, 0, MPI_COMM_WORLD);
        MPIX_Quit(MPI_COMM_SELF, 0);
    }
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 0, TOKEN_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_Bcast(values, 2, MPI_INT, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK(values[0] == 4 && values[1] == 2);
    CHECK_CLASS(MPI_Bcast(values, 2, MPI_INT, 0, MPI_COMM_WORLD), MPI_ERR_PROC_ABORTED);
}

static void a_publication_that_is_too_long_is_an_error(void)
{
    int values[2] = {world_rank, world_rank};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    subscribe();
    CHECK_CLASS(MPI_Bcast(values, world_rank == 1 ? 1 : 2, MPI_INT, 0, MPI_COMM_WORLD),
                world_rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_EQUAL(values[1], world_rank == 1);
    allreduce_and_check(MPI_COMM_WORLD, 0);
}

/* Rank 1 never reads what the others have published. */
static void deadlock(void)
{
    subscribe();
    if (world_rank == 1)
        pass_token();
    allreduce_and_check(MPI_COMM_WORLD, 0);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(print_slots_of_ten_bcasts),
                                      CASE(root_runs_ahead),
                                      CASE(communicators_share_the_slots),
                                      CASE(threads_sleep_and_are_woken),
                                      CASE(root_quits_before_the_others_read),
                                      CASE(a_publication_that_is_too_long_is_an_error),
                                      CASE(deadlock)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
