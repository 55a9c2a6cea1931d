/* Passes numbered messages round a ring until the file `stop` exists, and shrinks after each failure. Each
 * rank prints its pid once traffic flows, and the size after each recovery. With an argument, it ends by a
 * quit. */
#include "check.h"

#include <mpix_quit.h>

enum { LARGE = 1 << 15 };

static int pass_on(MPI_Comm comm, int round, int *stop)
{
    static int sent[LARGE], received[LARGE];
    int rank, size, count = round % 8 ? 1 : LARGE;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    sent[0] = sent[count - 1] = round;
    int error = MPI_Sendrecv(sent, count, MPI_INT, (rank + 1) % size, 0, received, count, MPI_INT,
                             (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
    CHECK(error || (received[0] == round && received[count - 1] == round));
    *stop = access("stop", F_OK) == 0;
    return error ? error : MPI_Allreduce(MPI_IN_PLACE, stop, 1, MPI_INT, MPI_LOR, comm);
}

int main(int argc, char **argv)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &world_rank);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int round = 0, stop = 0, size; !stop; round++) {
        int is_well = pass_on(comm, round, &stop) == MPI_SUCCESS;
        if (!is_well)
            MPIX_Comm_revoke(comm);
        if (MPIX_Comm_agree(comm, &is_well) != MPI_SUCCESS || !is_well) {
            MPIX_Comm_shrink(comm, &comm);
            MPI_Comm_size(comm, &size);
            dprintf(STDOUT_FILENO, "%d size %d\n", world_rank, size);
            stop = 0;
        }
        if (round == 0)
            dprintf(STDOUT_FILENO, "%d pid %d\n", world_rank, getpid());
        usleep(10000);
    }
    if (argc > 1 && world_rank == 0)
        MPIX_Quit(MPI_COMM_WORLD, 0);
    MPI_Finalize();
}
