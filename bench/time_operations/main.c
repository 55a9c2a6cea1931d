/* Times MPI operations. Each argument is OPERATION[+OPTION...]:BYTES, and gives a line "ARGUMENT/CORES
 * SECONDS" for each of several batches: the time for one operation at the slowest rank, and whether the cores
 * were near or far meanwhile. The option `multiple` in any argument asks for MPI_THREAD_MULTIPLE. It uses
 * standard MPI only, but for `agree`. */
#include "core_distance.h"
#include "operation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 5, PAGE = 4096 };
static const double BATCH_SECONDS_A_RANK = 0.0025;

MPI_Comm comm;
int rank, size, bytes;
char *sent, *received;
static const char *case_name;

bool has_option(const char *option)
{
    for (const char *plus = strchr(case_name, '+'); plus; plus = strchr(plus + 1, '+'))
        if (strcspn(plus + 1, "+:") == strlen(option) && strncmp(plus + 1, option, strlen(option)) == 0)
            return true;
    return false;
}

static double time_batch(const struct operation *operation, long runs)
{
    MPI_Barrier(comm);
    double seconds = -MPI_Wtime();
    for (long i = 0; i < runs; i++)
        operation->run();
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds;
}

static void measure(const struct operation *operation)
{
    long runs = 2;
    time_batch(operation, runs);
    for (int long_enough = 0; long_enough < 2;) {
        long_enough = time_batch(operation, runs) < BATCH_SECONDS_A_RANK * size ? 0 : long_enough + 1;
        runs *= long_enough ? 1 : 2;
    }
    const char *before = distance_name(comm);
    for (int i = 0; i < BATCHES; i++) {
        double seconds =
            time_batch(operation, runs) / (double)runs / (operation->count ? operation->count : bytes);
        const char *after = distance_name(comm);
        if (rank == 0 && before == after)
            printf("%s/%s %g\n", case_name, after, seconds);
        before = after;
    }
    fflush(stdout);
}

static char *allocate(size_t length)
{
    void *memory = NULL;
    if (posix_memalign(&memory, PAGE, length) != 0 || !memory)
        abort();
    for (size_t i = 0; i < length / sizeof(double); i++)
        ((double *)memory)[i] = 1;
    return memory;
}

static const struct operation *find_operation(void)
{
    const struct operation *const families[] = {point_to_point_operations, datatype_operations,
                                                collective_operations,     window_operations,
                                                file_operations,           object_operations};
    size_t length = strcspn(case_name, "+:");
    for (size_t i = 0; i < sizeof families / sizeof families[0] && strchr(case_name, ':'); i++)
        for (const struct operation *each = families[i]; each->name; each++)
            if (strlen(each->name) == length && strncmp(case_name, each->name, length) == 0)
                return each;
    fprintf(stderr, "time_operations: unknown case %s\n", case_name);
    exit(2);
}

static void run_case(void)
{
    const struct operation *operation = find_operation();
    bytes = (int)strtol(strchr(case_name, ':') + 1, NULL, 10);
    int blocks = !operation->count ? WINDOW : operation->count > size ? operation->count : size;
    size_t length = 2 * (size_t)bytes * blocks + PAGE;
    sent = allocate(length);
    received = allocate(length);
    if (operation->open)
        operation->open();
    measure(operation);
    if (operation->close)
        operation->close();
    free(sent);
    free(received);
}

int main(int argc, char **argv)
{
    int level = MPI_THREAD_SINGLE;
    for (int i = 1; i < argc; i++) {
        case_name = argv[i];
        level = has_option("multiple") ? MPI_THREAD_MULTIPLE : level;
    }
    MPI_Init_thread(&argc, &argv, level, &level);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (size > MOST_RANKS) {
        fprintf(stderr, "time_operations: at most %d ranks\n", MOST_RANKS);
        MPI_Abort(comm, 2);
    }
    for (int i = 1; i < argc; i++) {
        case_name = argv[i];
        run_case();
    }
    MPI_Finalize();
}
