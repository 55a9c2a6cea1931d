/* Ranks 0 and 1 wait for each other. Rank 2, if there is one, quits after the milliseconds in the argument.
 */
#include <mpix_quit.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 2) {
        usleep(1000 * (useconds_t)atoi(argv[1]));
        MPIX_Quit(MPI_COMM_WORLD, 0);
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return EXIT_FAILURE;
}
