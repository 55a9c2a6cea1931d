/* Rank 0 takes one value from each worker in each round, in any order. Nothing keeps a fast worker's value of
 * the next round from being taken for a slow worker's of this one. The mend gives each round its tag. */
#include "planted.h"

enum { ROUNDS = 3 };

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        int tag = is_mended ? round : 0;
        if (rank > 0) {
            compute_for(40);
            int value = rank + 10 * round;
            MPI_Send(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
            continue;
        }
        int sum = 0;
        for (int worker = 1; worker < size; worker++) {
            int value;
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            sum += value;
        }
        printf("round %d has the sum %d\n", round, sum);
    }
    MPI_Finalize();
}
