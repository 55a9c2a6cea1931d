/* quit_collective_handler callback|atexit|both: rank 0 quits while a library has a shared file open. Like
 * parallel HDF5, the library closes it in an exit handler, with a collective call whose failure it does not
 * survive. */
#include "check.h"

#include <mpix_quit.h>
#include <signal.h>
#include <stdbool.h>

static MPI_File file;

static void write_header(const char *text)
{
    MPI_File_write_at(file, 0, text, (int)strlen(text), MPI_CHAR, MPI_STATUS_IGNORE);
}

static void close_library(void)
{
    int error = MPI_File_set_size(file, 100);
    write_header("spoilt!");
    if (error)
        raise(SIGKILL);
}

static int close_library_on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    close_library();
    return MPI_SUCCESS;
}

static int say_on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    puts("older callback");
    return MPI_SUCCESS;
}

static void say_at_exit(void)
{
    int rank = -1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("older handler of rank %d\n", rank);
}

static void add_callback(MPI_Comm_delete_attr_function *callback)
{
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    atexit(say_at_exit);
    add_callback(say_on_delete);
    bool both = strcmp(argv[1], "both") == 0;
    if (both || strcmp(argv[1], "atexit") == 0)
        atexit(close_library);
    if (both || strcmp(argv[1], "callback") == 0)
        add_callback(close_library_on_delete);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    while (world_rank != 0)
        pause();
    write_header("flushed");
    return MPIX_Quit(MPI_COMM_WORLD, 0);
}
