/* Four ranks, of which three wait for ever, each in another kind of call. Rank 1 stays away from MPI. */
#include <mpi.h>
#include <unistd.h>

static void wait_for_rank_2_or_3(void)
{
    int values[3];
    MPI_Request unrelated, requests[2];
    MPI_Irecv(&values[0], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &unrelated);
    MPI_Irecv(&values[1], 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&values[2], 1, MPI_INT, 3, 0, MPI_COMM_WORLD, &requests[1]);
    int index;
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

int main(void)
{
    int rank, *memory;
    MPI_Comm same_parity;
    MPI_Win window;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &same_parity);
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        wait_for_rank_2_or_3();
    else if (rank == 2)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    else if (rank == 3)
        MPI_Barrier(same_parity);
    for (;;)
        pause();
}
