/* Rank 0 of a large world whose other ranks are stand-ins; see tests/c/large_world. After each step it prints
 * its memory in KiB: the peak of all that is resident, and what is private now. */
#include "large_world.h"

#include "check.h"

#include <mpix_quit.h>

static long read_status(const char *field)
{
    char line[256];
    long kibibytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    return kibibytes;
}

static void report(const char *step)
{
    printf("%s %ld %ld\n", step, read_status("VmHWM:"), read_status("RssAnon:"));
    fflush(stdout);
}

static void report_at_exit(void)
{
    report("quit");
}

static MPI_Group world;

/* Checks the size, and the last member's rank in the world. */
static void expect_group(MPI_Group group, int size, int last)
{
    int actual;
    MPI_Group_size(group, &actual);
    CHECK_EQUAL(actual, size);
    MPI_Group_translate_ranks(group, 1, &(int){size - 1}, world, &actual);
    CHECK_EQUAL(actual, last);
    MPI_Group_translate_ranks(world, 1, &last, group, &actual);
    CHECK_EQUAL(actual, size - 1);
}

static void expect_comm(MPI_Comm comm, int size, int last)
{
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    expect_group(group, size, last);
}

/* Nothing is freed, here or below, so the memory of all adds up. */
static MPI_Comm make_groups_and_communicators(void)
{
    int size = world_size;
    MPI_Group even, odd, both, fewer, lower;
    MPI_Group_range_incl(world, 1, (int[][3]){{0, size - 1, 2}}, &even);
    MPI_Group_difference(world, even, &odd);
    expect_group(odd, size / 2, size - 1);
    MPI_Group_union(odd, even, &both);
    expect_group(both, size, size - 2);
    MPI_Group_excl(world, 2, (int[]){5, size - 1}, &fewer);
    MPI_Group_intersection(fewer, odd, &fewer);
    expect_group(fewer, size / 2 - 2, size - 3);
    MPI_Group_range_excl(world, 1, (int[][3]){{size / 2, size - 1, 1}}, &lower);

    MPI_Comm comm;
    for (int i = 0; i < 10; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create(MPI_COMM_WORLD, both, &comm);
    expect_comm(comm, size, size - 2);
    MPI_Comm_create_from_group(even, "even", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    expect_comm(comm, size / 2, size - 2);
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){size / 256, 255}, (int[]){1, 1}, 0, &comm);
    expect_comm(comm, size / 256 * 255, size / 256 * 255 - 1);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &(int){size - 1}, MPI_UNWEIGHTED, 1, &(int){1},
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    MPI_Comm_create_group(MPI_COMM_WORLD, lower, 0, &comm);
    return comm;
}

static void constructors_and_a_quit(void)
{
    report("init");
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Comm lower_half = make_groups_and_communicators();
    report("groups");

    /* A stand-in sends its rank. */
    for (int peer = 1, heard; peer < world_size; peer *= 2) {
        MPI_Recv(&heard, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(heard, peer);
    }
    report("messages");

    MPI_Comm comm;
    int last_of_host = getenv("CYCLIC") ? world_size - world_size / RANKS_PER_HOST : RANKS_PER_HOST - 1;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    expect_comm(comm, RANKS_PER_HOST, last_of_host);
    report("split_type");

    const int expected[][2] = {[EVEN_AND_ODD] = {world_size / 2, world_size - 2},
                               [ROWS] = {256, 255},
                               [COLUMNS] = {world_size / 256, world_size - 256},
                               [REVERSED] = {world_size, 0}};
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        MPI_Comm_split(MPI_COMM_WORLD, split_color(split, 0), split_key(split, 0), &comm);
        expect_comm(comm, expected[split][0], expected[split][1]);
    }
    report("split");

    /* Each stand-in has checked its answers. */
    for (int peer = 1; peer < world_size; peer *= 2)
        MPI_Recv(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    atexit(report_at_exit);
    MPIX_Quit(lower_half, QUIT_STATUS);
}

static void a_lost_host(void)
{
    int last = (LOST_HOST + 1) * RANKS_PER_HOST - 1;
    int acknowledged;
    MPI_Group failed, survivors;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_ack_failed(MPI_COMM_WORLD, world_size, &acknowledged);
    CHECK_EQUAL(acknowledged, RANKS_PER_HOST);
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
    expect_group(failed, RANKS_PER_HOST, last);
    MPI_Group_difference(world, failed, &survivors);
    expect_group(survivors, world_size - RANKS_PER_HOST, world_size - 1);
    report("failure");
    atexit(report_at_exit);
    CHECK_EQUAL(MPIX_Quit_claim(MPI_COMM_WORLD), MPI_SUCCESS);
    MPIX_Quit(MPI_COMM_WORLD, QUIT_STATUS);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(constructors_and_a_quit), CASE(a_lost_host)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
