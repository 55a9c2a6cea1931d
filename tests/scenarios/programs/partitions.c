/* Partitioned communication from rank 0 to rank 1. */
#include "check.h"

#include <stdbool.h>
#include <time.h>

enum { PARTITIONS = 6, MOST_INTS = 60000, ROUNDS = 40 };

static int values[2 * PARTITIONS * MOST_INTS];

static MPI_Request init(int partitions, int count, MPI_Datatype type)
{
    MPI_Request request;
    if (world_rank == 0)
        MPI_Psend_init(values, partitions, count, type, 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(values, partitions, count, type, 0, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    return request;
}

static void fill(int round, int ints)
{
    for (int i = 0; i < ints; i++)
        values[i] = world_rank == 0 ? round + i : -1;
}

static bool has_arrived(MPI_Request request, int partition)
{
    int flag = false;
    MPI_Parrived(request, partition, &flag);
    return flag;
}

/* The sender learns of each arrival through a file, and so makes no MPI call meanwhile. */
static void hand_over_one_by_one(int ints)
{
    MPI_Request request = init(PARTITIONS, ints, MPI_INT);
    fill(0, PARTITIONS * ints);
    MPI_Start(&request);
    for (int partition = PARTITIONS - 1; partition >= 0; partition--) {
        char name[32];
        snprintf(name, sizeof name, "arrived.%d.%d", ints, partition);
        if (world_rank == 0) {
            MPI_Pready(partition, request);
            while (unlink(name) != 0)
                nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
            continue;
        }
        while (!has_arrived(request, partition))
            continue;
        CHECK_EQUAL(values[(partition + 1) * ints - 1], (partition + 1) * ints - 1);
        CHECK(partition == 0 || !has_arrived(request, partition - 1));
        CHECK(fclose(fopen(name, "w")) == 0);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void each_leaves_when_it_is_ready(void)
{
    hand_over_one_by_one(1);
    hand_over_one_by_one(1000);
    hand_over_one_by_one(MOST_INTS);
}

static void ready_in_random_order(MPI_Request request, uint64_t *state)
{
    int order[PARTITIONS];
    for (int i = 0; i < PARTITIONS; i++) {
        int place = (int)random_below(state, (uint64_t)i + 1);
        order[i] = place < i ? order[place] : i;
        order[place] = i;
    }
    int first_call = (int)random_below(state, PARTITIONS + 1);
    MPI_Pready_list(first_call, order, request);
    MPI_Pready_list(PARTITIONS - first_call, order + first_call, request);
}

/* The receiver has two partitions, of elements of three spaced ints, so pieces begin inside its elements. */
static void exchange_rounds(int ints, MPI_Datatype triple)
{
    uint64_t state = 1;
    MPI_Request request = world_rank == 0 ? init(PARTITIONS, ints, MPI_INT) : init(2, ints, triple);
    for (int round = 0; round < (ints < MOST_INTS / 2 ? ROUNDS : 2); round++) {
        MPI_Status status;
        fill(round, 2 * PARTITIONS * ints);
        MPI_Start(&request);
        if (world_rank == 0)
            ready_in_random_order(request, &state);
        MPI_Wait(&request, &status);
        if (world_rank == 0)
            continue;
        int count = 0;
        MPI_Get_count(&status, triple, &count);
        CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 7 && count == 2 * ints);
        for (int i = 0; i < 2 * PARTITIONS * ints; i++)
            CHECK_EQUAL(values[i], i % 2 ? -1 : round + i / 2);
    }
    MPI_Request_free(&request);
}

static void the_sides_divide_the_buffer_differently(void)
{
    MPI_Datatype spaced, triple;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_contiguous(3, spaced, &triple);
    MPI_Type_commit(&triple);
    const int sizes[] = {0, 1, 64, 65, 1000, MOST_INTS - 1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        exchange_rounds(sizes[i], triple);
    MPI_Type_free(&spaced);
    MPI_Type_free(&triple);
}

/* The second round shows that the first has left nothing behind. */
static void truncate_twice(int ints)
{
    MPI_Request request = world_rank == 0 ? init(PARTITIONS, ints, MPI_INT) : init(1, 2 * ints + 1, MPI_INT);
    for (int round = 0; round < 2; round++) {
        fill(round, PARTITIONS * ints);
        MPI_Start(&request);
        for (int partition = 0; world_rank == 0 && partition < PARTITIONS; partition++)
            MPI_Pready(partition, request);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), world_rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        for (int i = 0; world_rank == 1 && i < PARTITIONS * ints; i++)
            CHECK_EQUAL(values[i], i <= 2 * ints ? round + i : -1);
    }
    MPI_Request_free(&request);
}

static void a_short_buffer_is_not_overrun(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    truncate_twice(2);
    truncate_twice(MOST_INTS);
}

/* All are unexpected, so that the start takes them in at once. */
static void many_arrive_before_the_start(void)
{
    enum { MANY = 2000 };
    MPI_Request request = init(MANY, 1, MPI_INT);
    fill(0, MANY);
    if (world_rank == 0)
        MPI_Start(&request);
    for (int partition = 0; world_rank == 0 && partition < MANY; partition++)
        MPI_Pready(partition, request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < MANY; i++)
        CHECK_EQUAL(values[i], i);
    MPI_Request_free(&request);
}

/* Prints the elements that have changed on their way. INTS is the size of a partition. */
static void print_changes(void)
{
    const char *text = getenv("INTS");
    int ints = text ? (int)strtol(text, NULL, 10) : 1;
    MPI_Request request = init(2, ints, MPI_INT);
    fill(0, 2 * ints);
    MPI_Start(&request);
    for (int partition = 1; world_rank == 0 && partition >= 0; partition--)
        MPI_Pready(partition, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * ints; i++)
        if (values[i] != i)
            printf("%d %d\n", i, values[i] ^ i);
    MPI_Request_free(&request);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(each_leaves_when_it_is_ready), CASE(the_sides_divide_the_buffer_differently),
        CASE(a_short_buffer_is_not_overrun), CASE(many_arrive_before_the_start), CASE(print_changes)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
