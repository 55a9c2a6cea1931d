/* Ranks that stay at known places until the file "go" exists, and then finish in good order. The argument
 * picks the scene. Each rank prints "RANK PID" just before it gets to its place. A test finds a line of this
 * file by the comment at its end. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static int rank, size, value;

static void announce(void)
{
    printf("%d %d\n", rank, (int)getpid());
    fflush(stdout);
}

static void require(int condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "check failed in rank %d: %s: %s\n", rank, what, strerror(errno));
    MPI_Abort(MPI_COMM_WORLD, 9);
}

static int may_go(void)
{
    return access("go", F_OK) == 0;
}

static __attribute__((noinline)) void sleep_until_go(void)
{
    while (!may_go())
        usleep(20000);
}

static __attribute__((noinline)) void compute_until_go(void)
{
    while (!may_go())
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

/* The last rank computes, and the others wait for their right-hand neighbour. */
static __attribute__((noinline)) void chain(void)
{
    announce();
    if (rank == size - 1)
        compute_until_go(); /* the computation */
    else
        MPI_Recv(&value, 1, MPI_INT, rank + 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* the receive */
    if (rank > 0)
        MPI_Send(&value, 1, MPI_INT, rank - 1, 7, MPI_COMM_WORLD);
}

/* Rank 0 waits for rank 1 and has four messages, of which three differ in only one way from the right one. */
static void near_misses(void)
{
    MPI_Comm named, unnamed;
    MPI_Comm_dup(MPI_COMM_WORLD, &named);
    MPI_Comm_dup(MPI_COMM_WORLD, &unnamed);
    MPI_Comm_set_name(named, "50%s\n\x1b[2J\x1f"
                             "1 \xc3\xa9");
    if (rank == 1) {
        MPI_Send(&value, 1, MPI_INT, 0, 8, named);
        MPI_Send(&value, 1, MPI_INT, 0, 7, unnamed);
        MPI_Send(&value, 1, MPI_INT, 0, 99, unnamed);
    } else if (rank == 2) {
        MPI_Send(&value, 1, MPI_INT, 0, 7, named);
    } else {
        MPI_Probe(1, 99, unnamed, MPI_STATUS_IGNORE);
        MPI_Probe(2, 7, named, MPI_STATUS_IGNORE);
    }
    announce();
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1, 7, named, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        sleep_until_go();
        MPI_Send(&value, 1, MPI_INT, 0, 7, named);
        MPI_Recv(&value, 1, MPI_INT, 2, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Ssend(&value, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
    }
}

/* Each of these system calls would notice a plain ptrace stop. */

enum { LARGE_BYTES = 1 << 20 };
static int sockets[2], pipe_ends[2];
static _Atomic int is_over, signals_taken;

static void *wait_in_epoll(void *unused)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, sockets[0], &event);
    require(epoll_wait(set, &event, 1, -1) == 1, "epoll_wait");
    return unused;
}

static void *receive_with_timeout(void *unused)
{
    char byte;
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1000},
               sizeof(struct timeval));
    require(recv(sockets[0], &byte, 1, MSG_PEEK) == 1, "recv");
    return unused;
}

static void *write_to_full_pipe(void *unused)
{
    static char bytes[LARGE_BYTES];
    require(write(pipe_ends[1], bytes, sizeof bytes) == sizeof bytes, "write");
    close(pipe_ends[1]);
    return unused;
}

static void count_signal(int number)
{
    signals_taken += number == SIGUSR2;
}

/* It is mostly running, so a stop often finds it on its way into the call, or into its handler. */
static void *wait_briefly_again_and_again(void *unused)
{
    sigset_t never_sent;
    sigemptyset(&never_sent);
    sigaddset(&never_sent, SIGRTMIN + 5);
    for (int sent = 1; !is_over; sent++) {
        require(sigtimedwait(&never_sent, NULL, &(struct timespec){.tv_nsec = 1}) < 0 && errno == EAGAIN,
                "sigtimedwait");
        raise(SIGUSR2);
        require(signals_taken == sent, "a signal is lost");
    }
    return unused;
}

static void system_calls(void)
{
    void *(*bodies[])(void *) = {wait_in_epoll, receive_with_timeout, write_to_full_pipe,
                                 wait_briefly_again_and_again};
    pthread_t threads[4];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && pipe(pipe_ends) == 0, "setup");
    signal(SIGUSR2, count_signal);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, bodies[i], NULL);
    announce();
    sleep_until_go();
    is_over = 1;
    require(write(sockets[1], "", 1) == 1, "the last write");
    for (char bytes[4096]; read(pipe_ends[0], bytes, sizeof bytes) > 0;)
        continue;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void idle(void)
{
    announce();
    sleep_until_go();
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "chain") == 0)
        chain();
    else if (strcmp(argv[1], "near_misses") == 0)
        near_misses();
    else if (strcmp(argv[1], "system_calls") == 0)
        system_calls();
    else
        idle();
    return MPI_Finalize();
}
