/* Jobs that deadlock, and jobs that only seem to. The first argument names the case. In the second kind the
 * waits last as many milliseconds as the second argument says, and the job then succeeds. */
#include <mpi-ext.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TAG = 7, LONG_COUNT = 1 << 20 };

static int rank, size;
static long delay_ms;

static void stay_away(void)
{
    nanosleep(&(struct timespec){.tv_sec = delay_ms / 1000, .tv_nsec = delay_ms % 1000 * 1000000}, NULL);
}

static int receive_from(int source)
{
    int value;
    return MPI_Recv(&value, 1, MPI_INT, source, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_to(int destination)
{
    MPI_Send(&rank, 1, MPI_INT, destination, TAG, MPI_COMM_WORLD);
}

static void wait_for_two(int first, int second, int needs_both)
{
    int values[2], index;
    MPI_Request requests[2];
    MPI_Irecv(&values[0], 1, MPI_INT, first, TAG, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, second, TAG, MPI_COMM_WORLD, &requests[1]);
    if (needs_both) {
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        MPI_Cancel(&requests[1 - index]);
        MPI_Wait(&requests[1 - index], MPI_STATUS_IGNORE);
    }
}

/* Deadlocks */

static void receive_first(void)
{
    if (rank < 2)
        receive_from(1 - rank);
}

static void wrong_tag(void)
{
    if (rank < 2)
        MPI_Send(&rank, 1, MPI_INT, 1 - rank, TAG + 1, MPI_COMM_WORLD);
    receive_first();
}

static void long_sends(void)
{
    static int values[LONG_COUNT];
    MPI_Send(values, LONG_COUNT, MPI_INT, (rank + 1) % size, TAG, MPI_COMM_WORLD);
}

static void wildcards(void)
{
    receive_from(MPI_ANY_SOURCE);
}

static void skipped_barrier(void)
{
    if (rank == 0)
        receive_from(1);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 2 could complete one of rank 0's receives, but never the other. */
static void beside_a_busy_rank(void)
{
    if (rank == 0)
        wait_for_two(2, 1, 1);
    else if (rank == 1)
        receive_from(0);
    for (;;)
        pause();
}

static void crossed_locks(void)
{
    int *memory;
    MPI_Win window;
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, (rank + 1) % size, 0, window);
    MPI_Win_flush((rank + 1) % size, window);
}

/* Rank 3 takes its lock first, and rank 1, in another branch of the tree of permits, waits for it. */
static void lock_against_lock_all(bool is_all_first)
{
    static int memory;
    MPI_Win window;
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int turn = 0; turn < 2; turn++) {
        if (rank == 3 - 2 * turn && is_all_first == (turn == 0))
            MPI_Win_lock_all(0, window);
        else if (rank == 3 - 2 * turn)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
        if (turn == 0)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    receive_from(1);
}

static void lock_in_lock_all(void)
{
    lock_against_lock_all(true);
}

static void lock_all_in_lock(void)
{
    lock_against_lock_all(false);
}

static void *receive_in_thread(void *unused)
{
    receive_first();
    return unused;
}

static void *wait_for_work(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (pthread_cond_wait(&has_work, &mutex) == 0)
        continue;
    return unused;
}

static void blocked_threads(void)
{
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, receive_in_thread, NULL);
    pthread_create(&threads[1], NULL, receive_in_thread, NULL);
    pthread_create(&threads[2], NULL, wait_for_work, NULL);
    pthread_join(threads[0], NULL);
}

static void handled_errors(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    receive_first();
}

static void after_a_failure(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 2)
        raise(SIGKILL);
    receive_from(2);
    receive_first();
}

static void parent_and_child(void)
{
    int value;
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    char program[4096] = "";
    if (other == MPI_COMM_NULL && readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        MPI_Comm_spawn(program, (char *[]){"parent_and_child", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &other, MPI_ERRCODES_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 0, TAG, other, MPI_STATUS_IGNORE);
}

/* A deadlock only if the send is not buffered. */
static void send_before_barrier(void)
{
    if (rank == 0)
        send_to(1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        receive_from(0);
}

/* No deadlocks. In each, ranks 0 and 1 seem to wait for each other. */

static void late_sender(int is_wildcard)
{
    if (rank == 0) {
        if (is_wildcard)
            receive_from(MPI_ANY_SOURCE);
        else
            wait_for_two(1, 2, 0);
        send_to(1);
    } else if (rank == 1) {
        receive_from(0);
    } else {
        stay_away();
        send_to(0);
    }
}

static void late_wildcard(void)
{
    late_sender(1);
}

static void late_waitany(void)
{
    late_sender(0);
}

/* Rank 2 forwards the broadcast from rank 0 to rank 3 while it waits for something else. */
static void background_collective(void)
{
    int value = 0;
    MPI_Request request;
    if (rank == 0)
        stay_away();
    MPI_Ibcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    if (rank == 2)
        receive_from(3);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 3)
        send_to(2);
}

static void *send_late(void *unused)
{
    stay_away();
    send_to(1 - rank);
    return unused;
}

static void late_thread(void)
{
    if (rank == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, send_late, NULL);
        receive_first();
        pthread_join(thread, NULL);
    } else {
        receive_first();
        send_to(0);
    }
}

static void late_revocation(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    receive_first();
    if (rank == 2) {
        stay_away();
        MPIX_Comm_revoke(MPI_COMM_WORLD);
    }
}

static void exit_with_3(int signal)
{
    (void)signal;
    _exit(3);
}

static void pending_alarm(void)
{
    signal(SIGALRM, exit_with_3);
    if (rank == 0)
        alarm((unsigned)(delay_ms / 1000));
    receive_first();
}

static void pending_timer(void)
{
    timer_t timer;
    signal(SIGALRM, exit_with_3);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    if (rank == 0)
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = delay_ms / 1000}, NULL);
    receive_first();
}

static void open_port(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm client;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &client);
    }
    receive_first();
}

/* Merges this job with another, whose ranks come last. */
static MPI_Comm join_other_job(const char *server_port)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other, both;
    if (server_port) {
        MPI_Comm_connect(server_port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    } else {
        if (rank == 0 && MPI_Open_port(MPI_INFO_NULL, port) == MPI_SUCCESS)
            printf("port %s\n", port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    }
    MPI_Intercomm_merge(other, server_port != NULL, &both);
    MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN);
    return both;
}

static void server(void)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, TAG, join_other_job(NULL), MPI_STATUS_IGNORE);
}

static void revoking_client(void)
{
    MPI_Comm both = join_other_job(getenv("PORT"));
    stay_away();
    MPIX_Comm_revoke(both);
}

#define CASE(name)  \
    {               \
#name, name \
    }
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(receive_first),    CASE(wrong_tag),
    CASE(long_sends),       CASE(wildcards),
    CASE(skipped_barrier),  CASE(beside_a_busy_rank),
    CASE(crossed_locks),    CASE(lock_in_lock_all),
    CASE(lock_all_in_lock), CASE(blocked_threads),
    CASE(handled_errors),   CASE(after_a_failure),
    CASE(parent_and_child), CASE(late_wildcard),
    CASE(late_waitany),     CASE(background_collective),
    CASE(late_thread),      CASE(late_revocation),
    CASE(pending_alarm),    CASE(pending_timer),
    CASE(open_port),        CASE(server),
    CASE(revoking_client),  CASE(send_before_barrier),
};

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(NULL, NULL, strstr(argv[1], "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    delay_ms = argc > 2 ? atol(argv[2]) : 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return MPI_Finalize();
        }
    }
    fprintf(stderr, "no case is called %s\n", argv[1]);
    return MPI_Abort(MPI_COMM_WORLD, 2);
}
