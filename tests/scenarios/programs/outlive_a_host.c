/* Waits until some rank has failed, and uses no processor meanwhile. The others then shrink, count
 * themselves, and quit. The first of them prints "ready", and "size N" after the recovery. Run it with
 * --on-deadlock off. */
#include "check.h"

#include <mpix_quit.h>

static int count_members(MPI_Comm comm, int *count)
{
    *count = 1;
    return MPI_Allreduce(MPI_IN_PLACE, count, 1, MPI_INT, MPI_SUM, comm);
}

int main(int argc, char **argv)
{
    int size, count, rank, is_well = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(count_members(MPI_COMM_WORLD, &count) == MPI_SUCCESS && count == size);
    MPI_Reduce(&is_well, &count, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* all have passed the check */
    if (world_rank == 0)
        dprintf(STDOUT_FILENO, "ready\n");
    CHECK(MPI_Recv(&count, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);

    /* The ranks of one host are not all found dead at once. */
    MPI_Comm comm = MPI_COMM_WORLD;
    do {
        MPIX_Comm_revoke(comm);
        CHECK(MPIX_Comm_shrink(comm, &comm) == MPI_SUCCESS);
        is_well = count_members(comm, &count) == MPI_SUCCESS;
        if (!is_well)
            MPIX_Comm_revoke(comm);
    } while (MPIX_Comm_agree(comm, &is_well) != MPI_SUCCESS || !is_well);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) {
        dprintf(STDOUT_FILENO, "size %d\n", count);
        while (access("stop", F_OK) != 0)
            usleep(10000);
        MPIX_Quit(MPI_COMM_WORLD, 0);
    }
    for (;;)
        pause();
}
