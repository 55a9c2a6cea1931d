/* Nonblocking collective writes of single ints, with the ranks' places in turn, on 3 ranks. This program
 * stands in for fstatfs, to pass for Lustre, and for pwrite, to count the calls and to make them fail. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <mpi-ext.h>
#include <mpix_quit.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define STANDS_IN __attribute__((visibility("default")))

/* The file has 8 parts, so a write takes three stretches. */
enum { RANKS = 3, INTS = 2500, PARTS = 8, VERSIONS = 3 };
#define PART_BYTES "4096"

static MPI_File file;
static bool asks_for_aggregation = true;
static int values[VERSIONS][INTS];
static _Atomic int write_calls;
static _Atomic bool is_disk_full, dies_at_write, stalls_at_write;

static void create_mark(const char *name)
{
    CHECK(close(creat(name, 0600)) == 0);
}

static void await_mark(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

STANDS_IN ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    write_calls++;
    if (dies_at_write)
        raise(SIGKILL);
    if (stalls_at_write) {
        create_mark("stalled");
        await_mark("resumed");
    }
    errno = ENOSPC;
    return is_disk_full ? -1 : syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

STANDS_IN int fstatfs(int descriptor, struct statfs *file_system)
{
    int result = (int)syscall(SYS_fstatfs, descriptor, file_system);
    file_system->f_type = 0x0BD00BD0;
    return result;
}

static int value_at(int version, int place)
{
    return (version + 1) * 100000 + place;
}

static void open_file(void)
{
    MPI_Datatype spaced;
    MPI_Info info;
    for (int version = 0; version < VERSIONS; version++)
        for (int i = 0; i < INTS; i++)
            values[version][i] = value_at(version, i * RANKS + world_rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Type_create_resized(MPI_INT, 0, RANKS * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", PART_BYTES);
    if (asks_for_aggregation && world_rank == RANKS - 1)
        MPI_Info_set(info, "exeunt_nonblocking_aggregation", "true");
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file), 0);
    CHECK_CLASS(MPI_File_set_size(file, 0), 0);
    CHECK_CLASS(
        MPI_File_set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native", info), 0);
    MPI_Info_free(&info);
    MPI_Type_free(&spaced);
    write_calls = 0;
}

static MPI_Request start_write(int version)
{
    MPI_Request request;
    CHECK_CLASS(MPI_File_iwrite_at_all(file, 0, values[version], INTS, MPI_INT, &request), MPI_SUCCESS);
    return request;
}

static int write_and_wait(int version)
{
    MPI_Request request = start_write(version);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* How many of the writer's places have this version. It makes no MPI call. */
static int count_in_file(int writer, int version)
{
    static int found[RANKS * INTS];
    int descriptor = open("data", O_RDONLY), count = 0;
    ssize_t bytes = read(descriptor, found, sizeof found);
    CHECK(bytes >= 0);
    for (int place = writer; place < bytes / (ssize_t)sizeof(int); place += RANKS)
        count += found[place] == value_at(version, place);
    close(descriptor);
    return count;
}

static int calls_of_all(void)
{
    int calls = write_calls;
    MPI_Allreduce(MPI_IN_PLACE, &calls, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return calls;
}

static void close_file(void)
{
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
}

static void pieces_take_few_calls(void)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Offset position = 0;
    int count = 0;
    open_file();
    MPI_File_iwrite_all(file, values[0], INTS, MPI_INT, &request);
    MPI_File_get_position(file, &position);
    /* This one overlaps nothing, so it takes one call and changes no other. */
    MPI_File_write_at(file, INTS, &count, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_CLASS(MPI_Wait(&request, &status), MPI_SUCCESS);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == INTS && position == INTS);
    CHECK_EQUAL(count_in_file(world_rank, 0), INTS);
    CHECK_EQUAL(calls_of_all(), PARTS + RANKS);
    close_file();
}

static void the_write_needs_no_further_call(void)
{
    open_file();
    MPI_Request request = start_write(0);
    while (count_in_file(world_rank, 0) < INTS)
        usleep(1000);
    close_file();
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void writes_keep_their_order(void)
{
    MPI_Request requests[3];
    open_file();
    MPI_File_iwrite_at(file, 0, values[2], INTS, MPI_INT, &requests[0]);
    requests[1] = start_write(0);
    requests[2] = start_write(1);
    CHECK_CLASS(MPI_File_sync(file), MPI_SUCCESS);
    CHECK_EQUAL(count_in_file(world_rank, 1), INTS);
    CHECK_CLASS(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);

    /* The collective write has begun, since its first part is in the file. */
    int last = -1;
    requests[0] = start_write(0);
    while (!count_in_file(world_rank, 0))
        MPI_Request_get_status(requests[0], &(int){0}, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, INTS - 1, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(last, values[0][INTS - 1]);
    requests[1] = start_write(1);
    MPI_Request_free(&requests[1]);
    CHECK_CLASS(MPI_File_write_at_all(file, 0, values[2], INTS, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQUAL(count_in_file(world_rank, 2), INTS);
    close_file();
}

/* The others start the collective writes only when rank 1 has overwritten some of its data. */
static void a_local_call_waits_for_no_other_rank(void)
{
    open_file();
    if (world_rank != 1)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Request requests[] = {start_write(0), start_write(1)};
    if (world_rank == 1) {
        CHECK_CLASS(MPI_File_write_at(file, 5, &values[2][5], 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK_CLASS(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CHECK_EQUAL(count_in_file(world_rank, 2), world_rank == 1);
    CHECK_EQUAL(count_in_file(world_rank, 1), INTS - (world_rank == 1));
    close_file();
}

static void an_error_reaches_every_rank(void)
{
    char text[MPI_MAX_ERROR_STRING];
    open_file();
    is_disk_full = world_rank == 2;
    int error = write_and_wait(0);
    MPI_Error_string(error, text, &(int){0});
    CHECK(class_of(error) == MPI_ERR_NO_SPACE && strstr(text, "data: No space left"));
    MPI_Request request = start_write(0);
    MPI_Request_free(&request);
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_NO_SPACE);
    is_disk_full = false;
    close_file();
}

static void an_invalid_argument_leaves_nobody_waiting(void)
{
    MPI_Request request;
    open_file();
    if (world_rank == 0)
        CHECK_CLASS(MPI_File_iwrite_all(file, values[0], -1, MPI_INT, &request), MPI_ERR_COUNT);
    else if (world_rank == 1)
        CHECK_CLASS(MPI_File_iwrite_at_all(file, -1, values[0], 1, MPI_INT, &request), MPI_ERR_ARG);
    else
        CHECK_CLASS(write_and_wait(0), MPI_SUCCESS);
    close_file();
    CHECK_EQUAL(count_in_file(world_rank, 0), world_rank == 2 ? INTS : 0);
}

static void a_single_piece_stays_with_its_rank(void)
{
    MPI_Request request;
    open_file();
    MPI_File_iwrite_all(file, values[0], 1, MPI_INT, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(write_calls == 1 && count_in_file(world_rank, 0) == 1);
    close_file();
}

/* Returns when all have finished the first version. */
static void write_first_version(void)
{
    open_file();
    CHECK_CLASS(write_and_wait(0), MPI_SUCCESS);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
}

static void a_member_is_killed_before_the_write(void)
{
    write_first_version();
    if (world_rank == 1)
        raise(SIGKILL);
    CHECK_CLASS(write_and_wait(1), MPI_SUCCESS);
    CHECK(count_in_file(world_rank, 1) == INTS && count_in_file(1, 0) == INTS);
    close_file();
    puts("done");
}

static void an_aggregator_is_killed(void)
{
    write_first_version();
    dies_at_write = world_rank == 1;
    CHECK_CLASS(write_and_wait(1), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0}); /* nobody writes any more */
    for (int writer = 0; writer < RANKS; writer++)
        CHECK_EQUAL(count_in_file(writer, 0) + count_in_file(writer, 1), INTS);
    close_file();
    puts("done");
}

/* Rank 2 writes its part of the first version only when rank 0 has tried to overwrite that in three ways. */
static void an_aggregator_writes_after_a_kill(void)
{
    open_file();
    stalls_at_write = world_rank == 2;
    MPI_Request first = start_write(0), queued = start_write(1);
    await_mark("stalled");
    if (world_rank == 1)
        raise(SIGKILL);
    if (world_rank == 0) {
        CHECK_CLASS(MPI_File_write_at(file, 0, values[2], INTS, MPI_INT, MPI_STATUS_IGNORE),
                    MPIX_ERR_PROC_FAILED);
        CHECK_CLASS(write_and_wait(2), MPIX_ERR_PROC_FAILED);
        CHECK_CLASS(MPI_File_write_at(file, INTS, values[2], 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
        create_mark("resumed");
    }
    CHECK_CLASS(MPI_Wait(&first, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Wait(&queued, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    CHECK_CLASS(write_and_wait(2), MPI_SUCCESS);
    CHECK_EQUAL(count_in_file(world_rank, 2), INTS);
    close_file();
    puts("done");
}

static void check_after_quit(void)
{
    CHECK_EQUAL(count_in_file(world_rank, 0), INTS);
    close_file();
    puts("done");
}

static void quit_during_the_write(void)
{
    open_file();
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank != 0)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(world_rank, 0);
    atexit(check_after_quit);
    start_write(0);
    MPIX_Quit_all(0);
}

static void without_the_hint_the_ranks_may_write_in_turn(void)
{
    asks_for_aggregation = false;
    open_file();
    asks_for_aggregation = true;
    for (int writer = 0; writer < RANKS; writer++) {
        if (writer == world_rank)
            CHECK_CLASS(write_and_wait(0), MPI_SUCCESS);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK_EQUAL(count_in_file(world_rank, 0), INTS);
    close_file();
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(pieces_take_few_calls),
                                      CASE(the_write_needs_no_further_call),
                                      CASE(writes_keep_their_order),
                                      CASE(a_local_call_waits_for_no_other_rank),
                                      CASE(an_error_reaches_every_rank),
                                      CASE(an_invalid_argument_leaves_nobody_waiting),
                                      CASE(a_single_piece_stays_with_its_rank),
                                      CASE(a_member_is_killed_before_the_write),
                                      CASE(an_aggregator_is_killed),
                                      CASE(an_aggregator_writes_after_a_kill),
                                      CASE(quit_during_the_write),
                                      CASE(without_the_hint_the_ranks_may_write_in_turn)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
