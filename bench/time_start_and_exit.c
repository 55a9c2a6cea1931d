/* The start and the end of a job. With `start` it only initializes and finalizes.
 *   crash    the last rank prints the time and kills itself
 *   recover  the same, and rank 0 prints the time when an allreduce on the survivors is done
 *   recover_late  the same, when the others have waited 0.3 s for that rank in an allreduce
 *   idle     rank 1 prints its private memory, and the processor time that it uses in a second outside MPI
 * and in a second inside MPI_Recv */
#include "samples.h"

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int rank, size;

static int sum(MPI_Comm comm)
{
    return MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, comm);
}

static void work_until_the_kill(useconds_t wait)
{
    for (int round = 0; sum(MPI_COMM_WORLD) == MPI_SUCCESS; round++) {
        if (round == 20 && rank == size - 1) {
            usleep(wait);
            print("killed", read_clock(CLOCK_MONOTONIC));
            raise(SIGKILL);
        }
    }
}

static void recover(useconds_t wait)
{
    MPI_Comm survivors;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    work_until_the_kill(wait);
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    if (sum(survivors) == MPI_SUCCESS && rank == 0)
        print("recovered", read_clock(CLOCK_MONOTONIC));
}

static double private_bytes(void)
{
    char line[256];
    double bytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0 || strncmp(line, "RssShmem:", 9) == 0)
            bytes += 1024 * strtod(strchr(line, ':') + 1, NULL);
    if (status)
        fclose(status);
    return bytes;
}

static void idle(void)
{
    if (rank == 0) {
        sleep(2);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        print("memory", private_bytes());
        double start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        sleep(1);
        double middle = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        print("blocked", read_clock(CLOCK_PROCESS_CPUTIME_ID) - middle);
        print("away", middle - start);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "crash") == 0)
        work_until_the_kill(0);
    else if (strcmp(what, "recover") == 0)
        recover(0);
    else if (strcmp(what, "recover_late") == 0)
        recover(300000);
    else if (strcmp(what, "idle") == 0)
        idle();
    MPI_Finalize();
}
