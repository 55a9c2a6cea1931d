/* A worker sends the length of its result, and then the result. Rank 0 takes both from any source, so another
 * worker's longer result can come between them, and is truncated. The mend asks for the same source. */
#include "planted.h"

enum { LENGTH_TAG, RESULT_TAG, MAX_LENGTH = 64 };

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), result[MAX_LENGTH];
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank > 0) {
        compute_for(40 * rank);
        for (int i = 0; i < rank; i++)
            result[i] = rank;
        MPI_Send(&rank, 1, MPI_INT, 0, LENGTH_TAG, MPI_COMM_WORLD);
        MPI_Send(result, rank, MPI_INT, 0, RESULT_TAG, MPI_COMM_WORLD);
    } else {
        int sum = 0;
        for (int worker = 1; worker < size; worker++) {
            int length;
            MPI_Status status;
            MPI_Recv(&length, 1, MPI_INT, MPI_ANY_SOURCE, LENGTH_TAG, MPI_COMM_WORLD, &status);
            int source = is_mended ? status.MPI_SOURCE : MPI_ANY_SOURCE;
            MPI_Recv(result, length, MPI_INT, source, RESULT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < length; i++)
                sum += result[i];
        }
        printf("the sum is %d\n", sum);
    }
    MPI_Finalize();
}
