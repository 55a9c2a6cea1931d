/* Checkpoints of 64 MiB in each rank. With another MPI, a rank saves to a file of its own, which stays in the
 * page cache. The argument is one of these:
 *
 * - save: rank 0 prints the times of a save, of a memcpy and of an MPI_Sendrecv of the data, in turn, and how
 *   many checkpoints' worth of memory is kept.
 * - crash: saves, and then the last rank prints the time and kills itself. After a restart it resumes.
 * - resume: gets the data back, and rank 0 prints the time at which all ranks have it.
 * - compute: makes no checkpoint, and only computes and calls MPI_Allreduce. */
#include "samples.h"

#include <dirent.h>
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BYTES = 64 << 20, WARM_UP_ROUNDS = 2, ROUNDS = 7 };

static int rank, size;
static char *data, *copy;

static double now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static void require(int condition)
{
    if (!condition)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

#if __has_include(<mpix_checkpoint.h>)
#include <mpix_checkpoint.h>

static void save(void)
{
    MPIX_Checkpoint_protect("data", data, BYTES, MPI_BYTE);
    MPIX_Checkpoint_save(MPI_COMM_WORLD);
}

static void restore(void)
{
    int found = 0;
    MPIX_Checkpoint_protect("data", data, BYTES, MPI_BYTE);
    MPIX_Checkpoint_restore(MPI_COMM_WORLD, &found);
    require(found);
}
#else
static int open_own_file(int flags)
{
    char name[32];
    snprintf(name, sizeof name, "data.%d", rank);
    return open(name, flags, 0600);
}

static void save(void)
{
    int file = open_own_file(O_WRONLY | O_CREAT);
    require(write(file, data, BYTES) == BYTES && close(file) == 0);
}

static void restore(void)
{
    int file = open_own_file(O_RDONLY);
    require(read(file, data, BYTES) == BYTES && close(file) == 0);
}
#endif

static void copy_in_memory(void)
{
    memcpy(copy, data, BYTES);
}

/* On two hosts, this is the rank that has the second copy. */
static void exchange(void)
{
    int partner = (rank + size / 2) % size;
    MPI_Sendrecv(data, BYTES, MPI_BYTE, partner, 0, copy, BYTES, MPI_BYTE, partner, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

/* From the first rank's start to the last rank's end. All ranks are on one machine, so they share a clock. */
static double time_of(void (*operation)(void))
{
    MPI_Barrier(MPI_COMM_WORLD);
    double times[2] = {-now()};
    operation();
    times[1] = now();
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return times[1] + times[0];
}

/* A slot is open only in the rank that writes it. */
static double kept_bytes(void)
{
    double bytes = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char target[64] = "";
        struct stat status;
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
            strstr(target, "exeunt-checkpoint") &&
            fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0)
            bytes += 512 * (double)status.st_blocks;
    }
    if (descriptors)
        closedir(descriptors);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return bytes;
}

static void time_saves(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } operations[] = {{"save", save}, {"memcpy", copy_in_memory}, {"sendrecv", exchange}};
    copy = malloc(BYTES);
    memset(data, rank + 1, BYTES);
    for (int round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
        for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
            double seconds = time_of(operations[i].run);
            if (rank == 0 && round >= WARM_UP_ROUNDS)
                print(operations[i].name, seconds);
            else if (rank == 0 && operations[i].run == save)
                print("first", seconds);
        }
    }
    double checkpoints = kept_bytes() / BYTES / size;
    if (rank == 0)
        print("kept", checkpoints);
}

static void crash(void)
{
    memset(data, rank + 1, BYTES);
    for (int round = 0; round < WARM_UP_ROUNDS; round++)
        save();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        print("killed", now());
        raise(SIGKILL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void resume(void)
{
    restore();
    require(data[0] == rank + 1 && data[BYTES - 1] == rank + 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        print("resumed", now());
}

static void compute(void)
{
    double value = rank;
    for (int step = 0; step < 1000; step++) {
        for (int i = 0; i < 40000; i++)
            value = value * 0.5 + i;
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    data = malloc(BYTES);
    const char *what = argc > 1 ? argv[1] : "";
    const char *restarts = getenv("EXEUNT_RESTART_COUNT");
    if (strcmp(what, "resume") == 0 || (restarts && strcmp(restarts, "0") != 0))
        resume();
    else if (strcmp(what, "crash") == 0)
        crash();
    else if (strcmp(what, "save") == 0)
        time_saves();
    else if (strcmp(what, "compute") == 0)
        compute();
    MPI_Finalize();
}
