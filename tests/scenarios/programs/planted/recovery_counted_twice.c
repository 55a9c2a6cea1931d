/* Each round's sum is added to the total before the ranks agree that the round has worked. If a rank dies
 * just after the allreduce, the round is repeated and counts twice. The mend adds it after the agreement. */
#include "planted.h"

enum { ROUNDS = 3, TERMS = 120 };

int main(int argc, char **argv)
{
    start(&argc, &argv);
    MPI_Comm comm = own_communicator();
    long total = 0;
    for (int round = 0; round < ROUNDS;) {
        long share = 0, sum = 0;
        for (int term = rank_in(comm), size = size_of(comm); term < TERMS; term += size)
            share += term * (round + 1);
        int error = MPI_Allreduce(&share, &sum, 1, MPI_LONG, MPI_SUM, comm);
        if (error)
            MPIX_Comm_revoke(comm);
        else if (!is_mended)
            total += sum;
        if (!all_agree(comm, !error)) {
            shrink(&comm);
            continue;
        }
        if (is_mended)
            total += sum;
        round++;
    }
    printf("the total is %ld\n", total);
    MPI_Finalize();
}
