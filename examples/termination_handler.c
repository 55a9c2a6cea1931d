/* Every rank saves how far it got when another rank quits or fails.
 *
 *     mpiexec -n 4 termination_handler quit|crash
 *
 * writes progress.1 to progress.3. */
#include <mpix_quit.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct progress {
    int rank;
    atomic_long steps; /* the handler runs beside the main thread */
};

static void save(int cause, int origin, int status, void *state)
{
    struct progress *progress = state;
    char name[32];
    snprintf(name, sizeof name, "progress.%d", progress->rank);
    FILE *file = fopen(name, "w");
    if (!file)
        return;
    fprintf(file, "%ld steps; rank %d %s with status %d\n", progress->steps, origin,
            cause == MPIX_CAUSE_QUIT ? "quit" : "failed", status);
    fclose(file);
}

int main(int argc, char **argv)
{
    static struct progress progress;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &progress.rank);
    MPIX_Termination_set_handler(save, &progress);
    MPI_Barrier(MPI_COMM_WORLD);
    while (progress.rank != 0 || progress.steps < 1000000)
        progress.steps++;
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        raise(SIGKILL);
    MPIX_Quit(MPI_COMM_WORLD, 0);
}
