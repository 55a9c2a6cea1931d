/* Integrates 4 / (1 + x * x) from 0 to 1 in rounds, and means to survive failures. It has a mistake that
 * docs/tutorial.md finds; compile it with -DMENDED for the cure. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 4, STRIPS = 1200 };

static double share_of_round(int round, MPI_Comm comm)
{
    int rank = 0, size = 1;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    double sum = 0;
    for (int strip = round * STRIPS + rank; strip < (round + 1) * STRIPS; strip += size) {
        double x = (strip + 0.5) / (ROUNDS * STRIPS);
        sum += 4 / (1 + x * x) / (ROUNDS * STRIPS);
    }
    return sum;
}

int main(int argc, char **argv)
{
    MPI_Comm comm, survivors;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    double total = 0;
    for (int round = 0; round < ROUNDS;) {
        double share = share_of_round(round, comm), sum = 0;
        int worked = MPI_Allreduce(&share, &sum, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS;
#ifdef MENDED
        /* A collective can succeed at one rank and fail at another, so the ranks must agree on which it was.
         */
        if (MPIX_Comm_agree(comm, &worked) != MPI_SUCCESS)
            worked = 0;
#endif
        if (worked) {
            total += sum;
            round++;
            continue;
        }
        MPIX_Comm_revoke(comm);
        MPIX_Comm_shrink(comm, &survivors);
        MPI_Comm_free(&comm);
        comm = survivors;
    }
    printf("pi is about %.6f\n", total);
    MPI_Finalize();
}
