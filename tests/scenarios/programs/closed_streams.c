/* Closes the standard descriptors whose digits are in its argument before MPI_Init, and reopens them later.
 */
#include "check.h"

#include <errno.h>
#include <fcntl.h>

/* Connects every pair of ranks, and makes a window, so that each kind of descriptor is opened. */
static void communicate(void)
{
    int sent[8], received[8], *base;
    CHECK(world_size <= 8);
    for (int rank = 0; rank < world_size; rank++)
        sent[rank] = world_rank;
    MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(received[rank], rank);
    MPI_Win window;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    FILE *streams[] = {stdin, stdout, stderr};
    for (const char *digit = argv[1]; *digit; digit++)
        close(*digit - '0');
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    communicate();
    for (const char *digit = argv[1]; *digit; digit++) {
        int descriptor = *digit - '0';
        CHECK(write(descriptor, "lost", 4) == -1 && errno == EBADF);
        CHECK(freopen(descriptor == STDIN_FILENO ? "/dev/null" : "output", "a+", streams[descriptor]));
        CHECK_EQUAL(fileno(streams[descriptor]), descriptor);
        CHECK_EQUAL(fcntl(descriptor, F_GETFD), 0);
        CHECK(write(descriptor, "x", 1) == 1);
    }
    communicate();
    return MPI_Finalize();
}
