/* Times MPI operations. Each argument is KIND:BYTES, and gives a line "KIND:BYTES/CORES SECONDS" for each of
 * several batches: the time for one operation at the slowest rank, and whether the cores were near or far
 * meanwhile. It uses standard MPI only, but for `agree`. */
#include "core_distance.h"

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, BATCHES = 5, FILE_BLOCK_BYTES = 256 };
static const double BATCH_SECONDS = 0.01;

static MPI_Comm comm;
static int rank, size, bytes;
static char *sent, *received;
static MPI_Datatype spaced;
static MPI_Win window;
static MPI_File file;

static void ping_pong(int count, MPI_Datatype type)
{
    if (rank == 0)
        MPI_Send(sent, count, type, 1, 0, comm);
    MPI_Recv(received, count, type, !rank, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(sent, count, type, 0, 0, comm);
}

static void latency(void)
{
    ping_pong(bytes, MPI_BYTE);
}

static void strided(void)
{
    ping_pong(1, spaced);
}

static void stream(void)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        if (rank == 0)
            MPI_Isend(sent, bytes, MPI_BYTE, 1, 0, comm, &requests[i]);
        else
            MPI_Irecv(received + (size_t)i * bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, comm, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, comm);
}

/* For these two, BYTES is the number of empty messages that wait to be matched, last first. */
static void match(int is_posted)
{
    MPI_Request *requests = (MPI_Request *)received;
    int starter = is_posted ? 1 : 0;
    for (int tag = 0; rank == starter && tag < bytes; tag++)
        is_posted ? MPI_Irecv(NULL, 0, MPI_BYTE, 0, tag, comm, &requests[tag])
                  : MPI_Isend(NULL, 0, MPI_BYTE, 1, tag, comm, &requests[tag]);
    MPI_Barrier(comm);
    for (int tag = bytes - 1; rank != starter && tag >= 0; tag--)
        is_posted ? MPI_Send(NULL, 0, MPI_BYTE, 1, tag, comm)
                  : MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, comm, MPI_STATUS_IGNORE);
    MPI_Waitall(rank == starter ? bytes : 0, requests, MPI_STATUSES_IGNORE);
}

static void posted(void)
{
    match(1);
}

static void unexpected(void)
{
    match(0);
}

static void allreduce(void)
{
    MPI_Allreduce(sent, received, bytes / 8, MPI_DOUBLE, MPI_SUM, comm);
}

static void alltoall(void)
{
    MPI_Alltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, comm);
}

static void allgather(void)
{
    MPI_Allgather(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, comm);
}

/* The root moves on, so that one broadcast does not overlap the next. */
static void bcast(void)
{
    static int root;
    root = (root + 1) % size;
    MPI_Bcast(rank == root ? sent : received, bytes, MPI_BYTE, root, comm);
}

static void agree(void)
{
    MPIX_Comm_agree(comm, &(int){1});
}

static void put(void)
{
    MPI_Put(sent, bytes, MPI_BYTE, !rank, 0, bytes, MPI_BYTE, window);
    MPI_Win_flush(!rank, window);
}

static void get(void)
{
    MPI_Get(received, bytes, MPI_BYTE, !rank, 0, bytes, MPI_BYTE, window);
    MPI_Win_flush(!rank, window);
}

static void write_all(void)
{
    MPI_File_write_at_all(file, 0, sent, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

/* Every other double. */
static void open_spaced(void)
{
    MPI_Type_vector(bytes / 8, 1, 2, MPI_DOUBLE, &spaced);
    MPI_Type_commit(&spaced);
}

static void close_spaced(void)
{
    MPI_Type_free(&spaced);
}

static void open_window(void)
{
    void *base;
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &base, &window);
    MPI_Win_lock_all(0, window);
}

static void close_window(void)
{
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

/* The ranks' blocks alternate in the file. */
static void open_file(void)
{
    MPI_Type_vector(bytes / FILE_BLOCK_BYTES, FILE_BLOCK_BYTES, FILE_BLOCK_BYTES * size, MPI_BYTE, &spaced);
    MPI_Type_commit(&spaced);
    if (MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                      &file))
        MPI_Abort(comm, 1);
    MPI_File_set_view(file, (MPI_Offset)rank * FILE_BLOCK_BYTES, MPI_BYTE, spaced, "native", MPI_INFO_NULL);
}

static void close_file(void)
{
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
}

static const struct kind {
    const char *name;
    void (*run)(void);
    int operations; /* in one run; 0 for BYTES of them */
    void (*open)(void), (*close)(void);
} kinds[] = {
    {"latency", latency, 2, NULL, NULL},
    {"strided", strided, 2, open_spaced, close_spaced},
    {"stream", stream, WINDOW, NULL, NULL},
    {"posted", posted, 0, NULL, NULL},
    {"unexpected", unexpected, 0, NULL, NULL},
    {"allreduce", allreduce, 1, NULL, NULL},
    {"alltoall", alltoall, 1, NULL, NULL},
    {"allgather", allgather, 1, NULL, NULL},
    {"bcast", bcast, 1, NULL, NULL},
    {"agree", agree, 1, NULL, NULL},
    {"put", put, 1, open_window, close_window},
    {"get", get, 1, open_window, close_window},
    {"write", write_all, 1, open_file, close_file},
};

static double time_batch(const struct kind *kind, long runs)
{
    MPI_Barrier(comm);
    double seconds = -MPI_Wtime();
    for (long i = 0; i < runs; i++)
        kind->run();
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds;
}

static void measure(const struct kind *kind, const char *name)
{
    long runs = 2;
    time_batch(kind, runs);
    for (int long_enough = 0; long_enough < 2;) {
        long_enough = time_batch(kind, runs) < BATCH_SECONDS ? 0 : long_enough + 1;
        runs *= long_enough ? 1 : 2;
    }
    const char *before = distance_name(comm);
    for (int i = 0; i < BATCHES; i++) {
        double seconds =
            time_batch(kind, runs) / (double)runs / (kind->operations ? kind->operations : bytes);
        const char *after = distance_name(comm);
        if (rank == 0 && before == after)
            printf("%s/%s %g\n", name, after, seconds);
        before = after;
    }
}

static char *allocate(size_t length)
{
    void *memory = NULL;
    if (posix_memalign(&memory, 4096, length) != 0 || !memory)
        abort();
    for (size_t i = 0; i < length / sizeof(double); i++)
        ((double *)memory)[i] = 1;
    return memory;
}

static void run_case(const char *name)
{
    const struct kind *kind = kinds, *end = kinds + sizeof kinds / sizeof *kinds;
    while (kind < end &&
           (strncmp(name, kind->name, strlen(kind->name)) != 0 || name[strlen(kind->name)] != ':'))
        kind++;
    if (kind == end) {
        fprintf(stderr, "measure: unknown case %s\n", name);
        exit(2);
    }
    bytes = (int)strtol(strchr(name, ':') + 1, NULL, 10);
    size_t length =
        (size_t)bytes * (kind->run == stream || !kind->operations ? WINDOW : size) + sizeof(double);
    sent = allocate(length);
    received = allocate(length);
    if (kind->open)
        kind->open();
    measure(kind, name);
    if (kind->close)
        kind->close();
    free(sent);
    free(received);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int i = 1; i < argc; i++)
        run_case(argv[i]);
    MPI_Finalize();
}
