/* A sum is passed along the ranks. The neighbor of a dead rank goes straight to the agreement, while the
 * ranks behind it still wait for its message. The mend revokes the communicator first. */
#include "planted.h"

enum { ROUNDS = 2, TERMS = 120 };

static int pass_along(MPI_Comm comm, int round, long *sum)
{
    int rank = rank_in(comm), size = size_of(comm);
    int previous = rank > 0 ? rank - 1 : MPI_PROC_NULL, next = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    int error = MPI_Recv(sum, 1, MPI_LONG, previous, 0, comm, MPI_STATUS_IGNORE);
    for (int term = rank; term < TERMS; term += size)
        *sum += term + round;
    if (!error)
        error = MPI_Send(sum, 1, MPI_LONG, next, 0, comm);
    return error ? error : MPI_Bcast(sum, 1, MPI_LONG, size - 1, comm);
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    MPI_Comm comm = own_communicator();
    long total = 0;
    for (int round = 0; round < ROUNDS;) {
        long sum = 0;
        int error = pass_along(comm, round, &sum);
        if (error && is_mended)
            MPIX_Comm_revoke(comm);
        if (all_agree(comm, !error)) {
            total += sum;
            round++;
        } else {
            shrink(&comm);
        }
    }
    printf("the total is %ld\n", total);
    MPI_Finalize();
}
