/* Built with Open MPI. Rank 0 broadcasts, and each rank says what it got and with how many it shares memory.
 * With an argument, rank 1 then raises that signal, or exits if it is 0, while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static int numbers[100000];
    int rank, size, local_size;
    void *shared;
    MPI_Comm local;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    numbers[0] = rank == 0 ? 7 : 0;
    MPI_Bcast(numbers, sizeof numbers / sizeof *numbers, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    MPI_Comm_size(local, &local_size);
    MPI_Win_allocate_shared(4096, 1, MPI_INFO_NULL, local, &shared, &window);
    printf("%d of %d got %d beside %d\n", rank, size, numbers[0], local_size - 1);
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && rank == 1) {
        raise((int)strtol(argv[1], NULL, 10));
        return 3;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
