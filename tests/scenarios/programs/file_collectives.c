/* What the collective calls on a file exchange. This program stands in for pwrite, to make it fail. */
#include "check.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>

enum { MANY = 1000 };

static MPI_File contiguous, interleaved;
static int values[MANY];
static bool is_disk_full;

__attribute__((visibility("default"))) ssize_t pwrite(int descriptor, const void *bytes, size_t length,
                                                      off_t offset)
{
    errno = ENOSPC;
    return is_disk_full ? -1 : syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

static void open_files(void)
{
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, world_size * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "contiguous", mode, MPI_INFO_NULL, &contiguous), 0);
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "interleaved", mode, MPI_INFO_NULL, &interleaved), 0);
    MPI_File_set_view(interleaved, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native",
                      MPI_INFO_NULL);
    MPI_Type_free(&spaced);
}

static void close_files(void)
{
    CHECK_CLASS(MPI_File_close(&contiguous), 0);
    CHECK_CLASS(MPI_File_close(&interleaved), 0);
}

static void write_contiguous(void)
{
    CHECK_CLASS(MPI_File_write_at_all(contiguous, world_rank, values, 1, MPI_BYTE, MPI_STATUS_IGNORE), 0);
}

static void write_few_pieces(void)
{
    CHECK_CLASS(MPI_File_write_all(interleaved, values, 4, MPI_INT, MPI_STATUS_IGNORE), 0);
}

static void write_ordered(void)
{
    CHECK_CLASS(MPI_File_write_ordered(contiguous, values, 1, MPI_INT, MPI_STATUS_IGNORE), 0);
}

static void set_view(void)
{
    CHECK_CLASS(MPI_File_set_view(contiguous, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), 0);
}

static void allreduce(void)
{
    MPI_Allreduce(values, values + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void reduce(void)
{
    MPI_Reduce(values, values + 1, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
}

static void scan(void)
{
    MPI_Scan(values, values + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void fail_at(int rank, MPI_File *file, int count)
{
    char text[MPI_MAX_ERROR_STRING], origin[32];
    open_files();
    is_disk_full = world_rank == rank;
    int error = MPI_File_write_all(*file, values, count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Error_string(error, text, &(int){0});
    snprintf(origin, sizeof origin, "at rank %d: ", rank);
    CHECK_CLASS(error, MPI_ERR_NO_SPACE);
    CHECK(strstr(text, "No space left") && (strstr(text, origin) != NULL) == (world_rank != rank));
    is_disk_full = false;
    CHECK_CLASS(MPI_File_write_all(*file, values, count, MPI_INT, MPI_STATUS_IGNORE), 0);
    close_files();
}

static void contiguous_error(void)
{
    fail_at(1, &contiguous, MANY);
}

static void few_pieces_error(void)
{
    fail_at(2, &interleaved, 4);
}

static void aggregated_error(void)
{
    fail_at(0, &interleaved, MANY);
}

static void check_that_a_view_resets(void)
{
    MPI_Offset position = -1;
    set_view();
    MPI_File_get_position_shared(contiguous, &position);
    CHECK_EQUAL(position, 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void reset_the_shared_pointer(void)
{
    open_files();
    if (world_rank == 2)
        MPI_File_write_shared(contiguous, values, 1, MPI_INT, MPI_STATUS_IGNORE);
    check_that_a_view_resets();
    write_ordered();
    check_that_a_view_resets();
    MPI_File_seek_shared(contiguous, 7, MPI_SEEK_SET);
    check_that_a_view_resets();
    MPI_File first = contiguous;
    MPI_File_open(MPI_COMM_WORLD, "contiguous", MPI_MODE_RDWR | MPI_MODE_APPEND, MPI_INFO_NULL, &contiguous);
    check_that_a_view_resets();
    MPI_File_close(&first);
    close_files();
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(open_files),
                                      CASE(close_files),
                                      CASE(write_contiguous),
                                      CASE(write_few_pieces),
                                      CASE(write_ordered),
                                      CASE(set_view),
                                      CASE(allreduce),
                                      CASE(reduce),
                                      CASE(scan),
                                      CASE(contiguous_error),
                                      CASE(few_pieces_error),
                                      CASE(aggregated_error),
                                      CASE(reset_the_shared_pointer)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
