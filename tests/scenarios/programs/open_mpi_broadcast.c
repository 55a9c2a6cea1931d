/* tests/cluster builds this with Open MPI. Rank 0 broadcasts, and each rank says what it got and with how
 * many it shares memory. With an argument, rank 1 then raises that signal, or exits if it is 0. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A rank that sees a connection break while it is in MPI aborts the job by itself, with status 14. So rank 1
 * waits until each of the others has left MPI, which it shows by a file. */
static _Noreturn void fail_rank_1(int rank, int size, int signal)
{
    char name[32];
    if (rank != 1) {
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        snprintf(name, sizeof name, "idle-%d", rank);
        close(creat(name, S_IRUSR));
        for (;;)
            pause();
    }
    for (int other = 0; other < size; other++) {
        if (other == rank)
            continue;
        MPI_Recv(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        snprintf(name, sizeof name, "idle-%d", other);
        while (access(name, F_OK) != 0)
            usleep(1000);
    }
    raise(signal);
    exit(3);
}

int main(int argc, char **argv)
{
    static int numbers[100000];
    int rank, size, local_size, *appnum, has_appnum;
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
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void *)&appnum, &has_appnum);
    printf("%d of %d got %d beside %d in program %d\n", rank, size, numbers[0], local_size - 1,
           has_appnum ? *appnum : -1);
    fflush(stdout);
    if (argc > 1)
        fail_rank_1(rank, size, (int)strtol(argv[1], NULL, 10));
    MPI_Win_free(&window);
    return MPI_Finalize();
}
