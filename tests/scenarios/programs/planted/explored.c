/* No planted bug, but a case for each way in which the explorer judges. The argument names the case. */
#include "planted.h"

#include <mpix_fault.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static const char *argument;

/* The same at all of them. */
static int count_survivors(void)
{
    MPI_Comm comm = own_communicator();
    while (!all_agree(comm, MPI_Barrier(comm) == MPI_SUCCESS))
        shrink(&comm);
    return size_of(comm);
}

static unsigned long random_number(void)
{
    unsigned long number = 0;
    return getrandom(&number, sizeof number, 0) < 0 ? 0 : number;
}

static void timing(void)
{
    double began = MPI_Wtime();
    int survivors = count_survivors();
    if (survivors < 4)
        compute_for(900);
    printf("answer %d after %6.1f s\n", argument ? survivors : 4, MPI_Wtime() - began);
}

static void own_clock(void)
{
    count_survivors();
    printf("stamp %lu\n", random_number());
}

static void late_noise(void)
{
    printf("lost %lu ticks\n", count_survivors() < 4 ? random_number() : 0);
}

static void random_word(void)
{
    count_survivors();
    for (int i = 0; i < 16; i++)
        putchar('g' + (int)(random_number() % 16));
    putchar('\n');
}

static void write_file(const char *name, const char *label, unsigned long value)
{
    FILE *file = fopen(name, "w");
    if (!file)
        abort();
    fprintf(file, "%s %lu\n", label, value);
    fclose(file);
}

static void files(void)
{
    char name[64];
    snprintf(name, sizeof name, "run-%lu.log", random_number());
    write_file(name, "started", 1);
    write_file("stamp", "written at", random_number() >> 32 | 1UL << 32); /* of one length at each rank */
    write_file("result", "ranks", count_survivors());
}

static void rounding(void)
{
    int survivors = count_survivors();
    printf("energy %.15e, residual %.3e\n", 1 + survivors * 1e-12, survivors * 1e-20);
}

static void crash(void)
{
    if (count_survivors() < 4 && rank_in(MPI_COMM_WORLD) == 0)
        raise(SIGSEGV);
}

static void endless_calls(void)
{
    if (count_survivors() < 4)
        for (;;)
            MPI_Barrier(MPI_COMM_SELF); /* again */
}

static void endless_work(void)
{
    for (volatile int survivors = count_survivors(); survivors < 4;)
        continue;
}

static void long_recovery(void)
{
    for (int calls = count_survivors() < 4 ? 1000 : 0; calls > 0; calls--)
        MPI_Barrier(MPI_COMM_SELF);
}

/* With an argument, it matters on which side of MPI_Comm_size a rank dies. */
static void unseen_call(void)
{
    MPI_Comm comm = own_communicator();
    rank_in(comm);
    size_of(comm);
    if (argument)
        dprintf(STDERR_FILENO, "%s\n", argument);
    all_agree(comm, true);
}

static void points(void)
{
    MPI_Comm comm = own_communicator();
    MPIX_Fault_point("halfway");
    printf("all are here: %d\n", all_agree(comm, true));
}

/* Each failure hangs the survivors in a place of its own, but for one that gives a wrong answer. */
static void many_hangs(void)
{
    MPI_Comm comm = own_communicator();
    int value, next = (rank_in(comm) + 1) % size_of(comm);
    if (!all_agree(comm, true))
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    if (!all_agree(comm, true))
        MPI_Recv(&value, 1, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    if (!all_agree(comm, true))
        MPI_Recv(&value, 1, MPI_INT, next, 2, comm, MPI_STATUS_IGNORE);
    printf("all are here: %d\n", all_agree(comm, true));
}

/* It survives the loss of one rank of a host, and not of both. */
static void buddies(void)
{
    printf("data is %s\n", count_survivors() >= 3 ? "safe" : "lost");
}

/* A rank makes one call more in each run. The argument is a file that counts the runs. */
static void counted_runs(void)
{
    FILE *file = rank_in(MPI_COMM_WORLD) == 0 ? fopen(argument, "a") : NULL;
    if (file) {
        fputc('x', file);
        for (long run = ftell(file); run > 0; run--)
            rank_in(MPI_COMM_WORLD);
        fclose(file);
    }
    count_survivors();
}

static void *receive_from_self(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

static void threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, receive_from_self, NULL);
    MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    pthread_join(thread, NULL);
    printf("survivors: %d\n", count_survivors());
}

/* It is right, and polls for as long as the others are late. */
static void polling(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_done = false; !is_done;)
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

/* Only the time that rank 1 really takes keeps its message behind that of rank 2. */
static void real_time_only(void)
{
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Status status;
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        if (status.MPI_SOURCE == 1)
            MPI_Abort(MPI_COMM_WORLD, 3);
        write_file(argument, "received", 1);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &status);
    } else if (rank == 1) {
        while (!getenv("EXEUNT_DETERMINISTIC") && access(argument, F_OK) != 0)
            compute_for(1);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else if (rank == 2) {
        compute_for(10);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

/* A replacement that is itself replaced would need what only the first processes know. */
static void replaced_twice(void)
{
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_get_repaired(&comm);
    bool is_replacement = comm != MPI_COMM_NULL;
    if (is_replacement)
        MPIX_Fault_point("loading");
    else
        comm = MPI_COMM_WORLD;
    int repairs = 0;
    for (; !all_agree(comm, true); repairs++)
        MPIX_Comm_replace(comm, &comm);
    printf("%s\n", repairs < 2 ? "done" : "gave up");
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(timing),      CASE(own_clock),      CASE(late_noise),    CASE(random_word),
                 CASE(files),       CASE(rounding),       CASE(crash),         CASE(points),
                 CASE(unseen_call), CASE(endless_calls),  CASE(endless_work),  CASE(long_recovery),
                 CASE(many_hangs),  CASE(buddies),        CASE(counted_runs),  CASE(threads),
                 CASE(polling),     CASE(real_time_only), CASE(replaced_twice)};
    int provided;
    bool has_threads = strcmp(argv[1], "threads") == 0;
    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    argument = argv[2];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, argv[1]) == 0)
            cases[i].run();
    MPI_Finalize();
}
