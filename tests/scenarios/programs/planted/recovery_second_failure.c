/* After a failure the survivors shrink, and rank 0 tells them how to share out the work anew. If it dies just
 * then, they go on with their old shares. It takes two failures. The mend repeats the recovery until it has
 * worked everywhere. */
#include "planted.h"

enum { ROUNDS = 2, TERMS = 120 };

static void recover(MPI_Comm *comm, int *terms_each)
{
    int error;
    do {
        shrink(comm);
        if (rank_in(*comm) == 0)
            *terms_each = TERMS / size_of(*comm);
        error = MPI_Bcast(terms_each, 1, MPI_INT, 0, *comm);
        if (error)
            MPIX_Comm_revoke(*comm);
    } while (is_mended && !all_agree(*comm, !error));
    if (error)
        shrink(comm);
}

int main(int argc, char **argv)
{
    start(&argc, &argv);
    MPI_Comm comm = own_communicator();
    int terms_each = TERMS / size_of(comm);
    long total = 0;
    for (int round = 0; round < ROUNDS;) {
        long share = 0, sum = 0;
        for (int i = 0, first = rank_in(comm) * terms_each; i < terms_each; i++)
            share += first + i + round;
        int error = MPI_Allreduce(&share, &sum, 1, MPI_LONG, MPI_SUM, comm);
        if (error)
            MPIX_Comm_revoke(comm);
        if (all_agree(comm, !error)) {
            total += sum;
            round++;
        } else {
            recover(&comm, &terms_each);
        }
    }
    printf("the total is %ld\n", total);
    MPI_Finalize();
}
