/* Atomic mode on a file system whose locks are refused, or reach no other host. This program stands in for
 * fcntl to be one, and for pwrite to let accesses interleave. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/syscall.h>

#define STANDS_IN __attribute__((visibility("default")))

enum { PIECES = 8, PIECE_SPACING = 32 * 1024, ROUNDS = 10 };

static bool are_locks_refused;
static MPI_File file;

STANDS_IN int fcntl(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command != F_OFD_GETLK && command != F_OFD_SETLK && command != F_OFD_SETLKW)
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    if (command == F_OFD_GETLK)
        ((struct flock *)argument)->l_type = F_UNLCK;
    errno = ENOSYS;
    return are_locks_refused ? -1 : 0;
}

STANDS_IN ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    usleep(50);
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

static void *write_and_read(void *writer)
{
    int values[PIECES];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PIECES; i++)
            values[i] = round * 2 * world_size + *(int *)writer;
        MPI_File_write_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 1; i < PIECES; i++)
            CHECK_EQUAL(values[i], values[0]);
        MPI_Offset shared_pointer;
        MPI_File_get_position_shared(file, &shared_pointer);
    }
    return NULL;
}

static void overlap_from_two_threads(void)
{
    MPI_Datatype scattered;
    MPI_Type_create_resized(MPI_INT, 0, PIECE_SPACING, &scattered);
    MPI_Type_commit(&scattered);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_atomicity(file, true);
    MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL);
    pthread_t thread;
    int writers[] = {2 * world_rank, 2 * world_rank + 1};
    CHECK(pthread_create(&thread, NULL, write_and_read, &writers[0]) == 0);
    write_and_read(&writers[1]);
    pthread_join(thread, NULL);
    MPI_File_close(&file);
    MPI_Type_free(&scattered);
}

static void locks_are_refused(void)
{
    are_locks_refused = true;
    overlap_from_two_threads();
}

static void locks_are_local(void)
{
    are_locks_refused = false;
    overlap_from_two_threads();
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(locks_are_refused), CASE(locks_are_local)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
