/* Independent writes of single ints, with the ranks' places in turn. This program stands in for pwrite, to
 * count the calls and to end or freeze a writer in the middle. */
#include "check.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { INTS = 20000, SECOND_VALUE = 1000 };

static int values[INTS];
static int write_calls, signal_at_call, own_signal;

__attribute__((visibility("default"))) ssize_t pwrite(int descriptor, const void *bytes, size_t length,
                                                      off_t offset)
{
    if (++write_calls == signal_at_call)
        raise(own_signal);
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

static MPI_File open_interleaved(int mode, MPI_Info info)
{
    MPI_File file;
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, world_size * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | mode, info, &file), MPI_SUCCESS);
    MPI_File_set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL);
    MPI_Type_free(&spaced);
    return file;
}

static void write_own(MPI_File file, int value)
{
    for (int i = 0; i < INTS; i++)
        values[i] = value + world_rank;
    CHECK_CLASS(MPI_File_write_at(file, 0, values, INTS, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

/* How many of the writer's places have the value. */
static int count_in_file(int writer, int value)
{
    FILE *stream = fopen("data", "r");
    int count = 0, found;
    CHECK(stream);
    for (int place = 0; fread(&found, sizeof found, 1, stream) == 1; place++)
        count += place % world_size == writer && found == value + writer;
    fclose(stream);
    return count;
}

/* Returns the number of calls. */
static int write_and_check(int mode, MPI_Info info)
{
    MPI_File file = open_interleaved(mode, info);
    write_own(file, 1);
    MPI_File_close(&file);
    struct stat status;
    CHECK(stat("data", &status) == 0);
    CHECK_EQUAL(status.st_size, world_size * (long long)sizeof values);
    CHECK_EQUAL(count_in_file(world_rank, 1), INTS);
    return write_calls;
}

static void print_calls(void)
{
    printf("%d\n", write_and_check(MPI_MODE_WRONLY, MPI_INFO_NULL));
}

static void the_hint_forbids_the_mapping(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "exeunt_mapped_write", "false");
    CHECK_EQUAL(write_and_check(MPI_MODE_RDWR, info), INTS);
    MPI_Info_free(&info);
}

/* The others write only once the last rank has stopped in the middle of its own write. */
static void spoil_nothing(int number)
{
    int last = world_size - 1;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_File file = open_interleaved(MPI_MODE_RDWR, MPI_INFO_NULL);
    write_own(file, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == last) {
        own_signal = number;
        signal_at_call = write_calls + 10;
    }
    while (world_rank != last && !count_in_file(last, SECOND_VALUE))
        usleep(1000);
    write_own(file, SECOND_VALUE);
    CHECK_EQUAL(count_in_file(world_rank, SECOND_VALUE), INTS);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(count_in_file(world_rank, SECOND_VALUE), INTS);
    CHECK(count_in_file(last, 1) > 0);
    CHECK_EQUAL(count_in_file(last, 1) + count_in_file(last, SECOND_VALUE), INTS);
    MPI_File_close(&file);
    puts("done");
}

static void a_killed_writer_spoils_nothing(void)
{
    spoil_nothing(SIGKILL);
}

static void a_frozen_writer_spoils_nothing(void)
{
    spoil_nothing(SIGSTOP);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(print_calls), CASE(the_hint_forbids_the_mapping),
                                      CASE(a_killed_writer_spoils_nothing),
                                      CASE(a_frozen_writer_spoils_nothing)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
