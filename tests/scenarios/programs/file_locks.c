/* Atomic mode. This program stands in for pread and pwrite, to see what holds while the library is in them.
 */
#include "check.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/syscall.h>

enum { PIECES = 8, PIECE_SPACING = 32 * 1024, ROUNDS = 20 };

static int observer = -1; /* a second opening of the file, whose locks conflict with the library's */
static int calls;

static bool is_kept_from(short type, off_t offset, size_t length)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = (off_t)length};
    CHECK(fcntl(observer, F_OFD_GETLK, &range) == 0);
    return range.l_type != F_UNLCK;
}

/* The pause lets an access that is not atomic interleave with another. */
static void observe(short conflicting_type, off_t offset, size_t length)
{
    if (observer < 0)
        return;
    CHECK(is_kept_from(conflicting_type, offset, 1) &&
          is_kept_from(conflicting_type, offset + (off_t)length - 1, 1));
    calls++;
    usleep(50);
}

__attribute__((visibility("default"))) ssize_t pwrite(int descriptor, const void *bytes, size_t length,
                                                      off_t offset)
{
    observe(F_RDLCK, offset, length);
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

__attribute__((visibility("default"))) ssize_t pread(int descriptor, void *bytes, size_t length, off_t offset)
{
    observe(F_WRLCK, offset, length);
    return syscall(SYS_pread64, descriptor, bytes, length, offset);
}

static void write_and_read(MPI_File file)
{
    int values[PIECES];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PIECES; i++)
            values[i] = round * world_size + world_rank;
        if (round % 2)
            MPI_File_write_at_all(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        else
            MPI_File_write_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 1; i < PIECES; i++)
            CHECK_EQUAL(values[i], values[0]);
    }
}

static void overlapping_accesses_are_atomic(void)
{
    MPI_Datatype scattered;
    MPI_File file;
    MPI_Type_create_resized(MPI_INT, 0, PIECE_SPACING, &scattered);
    MPI_Type_commit(&scattered);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_atomicity(file, 1);
    observer = open("data", O_RDWR);
    MPI_File_set_view(file, 100, MPI_INT, scattered, "native", MPI_INFO_NULL);
    write_and_read(file);
    MPI_File_set_view(file, 100, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    write_and_read(file);
    CHECK_EQUAL(calls, 2 * ROUNDS * (PIECES + 1));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!is_kept_from(F_WRLCK, 0, 0));
    close(observer);
    observer = -1;
    MPI_File_close(&file);
    MPI_Type_free(&scattered);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(overlapping_accesses_are_atomic)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
