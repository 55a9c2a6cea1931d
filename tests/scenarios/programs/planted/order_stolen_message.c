/* Rank 0 takes the workers' results from any source, and then the monitor's report, which comes much later.
 * Should it come before the last result, the wildcard takes it, and rank 0 waits for a second report. The
 * mend gives the report a tag of its own. */
#include "planted.h"

enum { RESULT_TAG, REPORT_TAG };

int main(int argc, char **argv)
{
    start(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), monitor = size_of(MPI_COMM_WORLD) - 1;
    int report_tag = is_mended ? REPORT_TAG : RESULT_TAG;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        int sum = 0, value;
        for (int worker = 1; worker < monitor; worker++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, RESULT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            sum += value;
        }
        MPI_Recv(&value, 1, MPI_INT, monitor, report_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("the sum is %d, and the monitor says %d\n", sum, value);
    } else if (rank == monitor) {
        compute_for(50);
        MPI_Send(&(int){99}, 1, MPI_INT, 0, report_tag, MPI_COMM_WORLD);
    } else {
        MPI_Send(&rank, 1, MPI_INT, 0, RESULT_TAG, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
