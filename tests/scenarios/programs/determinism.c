/* What test_determinism.py runs under --deterministic. */
#include "check.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/select.h>
#include <time.h>

/* Prints whose message rank 0 gets first, and then the others'. Rank 1 sends 5 ms before any other. */
static void arrivals(void)
{
    if (world_rank > 1)
        usleep(5000);
    if (world_rank > 0)
        MPI_Send(&world_rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int i = 1, sender; world_rank == 0 && i < world_size; i++) {
        MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("%d%s", sender, i + 1 < world_size ? " " : "\n");
    }
}

/* Short and long messages of one sender never overtake each other. */
static void no_overtaking(void)
{
    enum { MESSAGES = 40, LONGEST = 100000 };
    static int sent[MESSAGES][LONGEST], received[LONGEST];
    MPI_Request requests[MESSAGES];
    MPI_Barrier(MPI_COMM_WORLD); /* or a wildcard of an earlier case could take one of these */
    for (int i = 0; world_rank > 0 && i < MESSAGES; i++) {
        int count = i % 8 == 3 ? LONGEST : 1;
        sent[i][0] = sent[i][count - 1] = i;
        MPI_Isend(sent[i], count, MPI_INT, 0, i, MPI_COMM_WORLD, &requests[i]);
    }
    if (world_rank > 0) {
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        return;
    }
    int *next = calloc(world_size, sizeof *next);
    for (int i = 0, count; i < MESSAGES * (world_size - 1); i++) {
        MPI_Status status;
        MPI_Recv(received, LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        CHECK_EQUAL(status.MPI_TAG, next[status.MPI_SOURCE]++);
        CHECK(received[0] == status.MPI_TAG && received[count - 1] == status.MPI_TAG);
    }
    free(next);
}

/* Each takes a minute. */
static void sleeps(void)
{
    double start = MPI_Wtime();
    struct timespec until;
    sleep(60);
    usleep(60000000);
    nanosleep(&(struct timespec){.tv_sec = 60}, NULL);
    poll(NULL, 0, 60000);
    select(0, NULL, NULL, NULL, &(struct timeval){.tv_sec = 60});
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += 60;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    printf("slept %.3f\n", MPI_Wtime() - start);
}

static void busy_wait(void)
{
    double start = MPI_Wtime();
    while (MPI_Wtime() < start + 0.05)
        continue;
    printf("waited %.2f\n", MPI_Wtime() - start);
}

/* Rank 0 waits in four ways for a word that rank 1 stores after a sleep. */
static void shared_flags(void)
{
    MPI_Win window;
    _Atomic int *flag;
    MPI_Aint bytes;
    int unit;
    MPI_Win_allocate_shared(world_rank ? 0 : sizeof *flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &flag);
    if (world_rank == 0)
        *flag = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    for (int round = 1; world_rank == 1 && round <= 4; round++) {
        usleep(1000);
        *flag = round;
    }
    for (int round = 1, seen = 0; world_rank == 0 && round <= 4; round++) {
        while (round == 1 && *flag < round)
            MPI_Win_sync(window);
        while (round == 2 && seen < round) {
            MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 0, MPI_NO_OP, window);
            MPI_Win_flush(0, window);
        }
        while (round == 3 && *flag < round)
            sched_yield();
        while (*flag < round)
            continue;
        printf("round %d at %.6f\n", round, MPI_Wtime());
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void compute_for_some_milliseconds(void)
{
    for (volatile int i = 0; i < 8000000; i++)
        continue;
}

/* A rank that has a window is sampled with SIGURG, which an ordinary run ignores. */
static void uninterrupted_waits(void)
{
    MPI_Win window;
    int pid = getpid(), ends[2], poller = epoll_create1(0);
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK_EQUAL(usleep(world_rank == 0 ? 2000 : 1000), 0);
    if (world_rank == 1)
        kill(pid, SIGURG);
    CHECK(pipe(ends) == 0);
    for (int round = 0; world_rank == 0 && round < 5; round++) {
        compute_for_some_milliseconds();
        CHECK_EQUAL(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 1), 0);
        compute_for_some_milliseconds();
        CHECK_EQUAL(select(1, NULL, NULL, NULL, &(struct timeval){.tv_usec = 1000}), 0);
        compute_for_some_milliseconds();
        CHECK_EQUAL(epoll_wait(poller, &(struct epoll_event){0}, 1, 1), 0);
    }
    MPI_Win_free(&window);
}

/* The ranks print in turn from the last to the first, each more than a pipe holds. */
static void long_output(void)
{
    enum { LINES = 5000 };
    if (world_rank + 1 < world_size)
        MPI_Recv(NULL, 0, MPI_INT, world_rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int line = 0; line < LINES; line++)
        printf("%d %060d\n", world_rank, line);
    if (world_rank > 0)
        MPI_Send(NULL, 0, MPI_INT, world_rank - 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void echo_input(void)
{
    char line[100];
    while (world_rank == 0 && fgets(line, sizeof line, stdin))
        printf("%.6f %s", MPI_Wtime(), line);
}

static void own_random(void)
{
    uint64_t number = 0;
    CHECK(getrandom(&number, sizeof number, 0) == sizeof number);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%llu\n", (unsigned long long)number);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void *sum_ranks(void *unused)
{
    int sum = 0;
    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("sum %d at %.6f\n", sum, MPI_Wtime());
    return unused;
}

static void threads_in_sequence(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sum_ranks, NULL);
    pthread_join(thread, NULL);
    sum_ranks(NULL);
}

static jmp_buf recovery_point;

static void jump_to_recovery(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm == MPI_COMM_WORLD && *code != MPI_SUCCESS);
    longjmp(recovery_point, 1);
}

/* The call never returns, as with Fenix or a handler that throws. */
static void jump_out_of_a_call(void)
{
    static MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_to_recovery, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    if (!setjmp(recovery_point))
        MPI_Send(NULL, 0, MPI_INT, world_size, 0, MPI_COMM_WORLD);
}

static void *exchange_with_self(void *tag)
{
    int own = *(int *)tag;
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, own, NULL, 0, MPI_INT, 0, 1 - own, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return NULL;
}

/* Neither can return before the other has called. */
static void threads_at_once(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exchange_with_self, &(int){1});
    exchange_with_self(&(int){0});
    pthread_join(thread, NULL);
}

static void poll_for_ever(void)
{
    for (int has_come = 0; !has_come;)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
}

/* With a call of the kernel that is not redirected. */
static void keep_turn(void)
{
    sigset_t none;
    sigemptyset(&none);
    if (world_rank == 0) {
        printf("last words\n");
        fclose(fopen("kept", "w"));
        sigsuspend(&none);
    }
}

static void spawn_and_sum(void)
{
    MPI_Comm other, all;
    int rank = 0, sum = 0;
    char program[4096] = "";
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(program, (char *[]){"spawn_and_sum", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, is_child, &all);
    MPI_Comm_rank(all, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, all);
    printf("%d has %d at %.6f\n", rank, sum, MPI_Wtime());
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
}

static void spawn_on_new_host(void)
{
    MPI_Info info;
    MPI_Comm other;
    MPI_Info_create(&info);
    MPI_Info_set(info, "add-host", "new");
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, info, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
}

/* The ranks take numbers from a window and write through the shared pointer, in whatever order they come. */
static void tickets(void)
{
    MPI_Win window;
    MPI_File file;
    long *counter, ticket = 0;
    MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    *counter = 0;
    MPI_File_open(MPI_COMM_WORLD, "tickets", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int i = 0; i < 3; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Fetch_and_op(&(long){1}, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        char line[32];
        int length = snprintf(line, sizeof line, "%02ld to %d\n", ticket, world_rank);
        CHECK(MPI_File_write_shared(file, line, length, MPI_CHAR, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    }
    MPI_File_close(&file);
    MPI_Win_free(&window);
}

static void open_port(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    printf("%s\n", port);
    MPI_Close_port(port);
}

static void connect_to_port(void)
{
    MPI_Comm other;
    MPI_Comm_connect(variable_or("PORT", ""), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(arrivals),          CASE(no_overtaking),     CASE(sleeps),
        CASE(busy_wait),         CASE(shared_flags),      CASE(long_output),
        CASE(echo_input),        CASE(own_random),        CASE(threads_in_sequence),
        CASE(threads_at_once),   CASE(poll_for_ever),     CASE(keep_turn),
        CASE(spawn_and_sum),     CASE(spawn_on_new_host), CASE(tickets),
        CASE(open_port),         CASE(connect_to_port),   CASE(uninterrupted_waits),
        CASE(jump_out_of_a_call)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
