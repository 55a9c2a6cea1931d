/* A solver that is pre-empted. Every rank prints "ready" when it can be signaled.
 *
 *   preempted pending [SCOPE]  asks MPIX_Termination_pending after each step, on the world, on "self" or on
 * an intercommunicator ("inter"), and saves a checkpoint when it is told to preempted count N catches
 * signals, and saves a checkpoint when every rank has got signal N. It says how many of each it has got, if
 * the file "hold" is gone preempted handler          saves from its termination handler, if the file "hold"
 * is gone */
#include "check.h"

#include <mpix_quit.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#define SAY(format, ...) dprintf(STDOUT_FILENO, "%d " format "\n", world_rank, __VA_ARGS__)

static _Atomic int counts[NSIG];

static void count_signal(int signal)
{
    counts[signal]++;
}

static void wait_while_held(void)
{
    while (access("hold", F_OK) == 0)
        usleep(2000);
}

static void save_in_handler(int cause, int origin, int status, void *state)
{
    (void)state;
    SAY("told %s %d", cause == MPIX_CAUSE_RUNTIME && origin == MPI_UNDEFINED ? "runtime" : "other", status);
    wait_while_held();
    SAY("%s", "saved");
}

static MPI_Comm choose_scope(const char *name)
{
    if (strcmp(name, "inter") != 0)
        return strcmp(name, "self") == 0 ? MPI_COMM_SELF : MPI_COMM_WORLD;
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &inter);
    MPI_Comm_free(&half);
    return inter;
}

static void solve_until_warned(const char *scope)
{
    MPI_Comm comm = choose_scope(scope);
    int steps = 0;
    for (int is_pending = false; !is_pending; steps++) {
        usleep(5000);
        MPIX_Termination_pending(comm, &is_pending);
    }
    int is_still_pending = false;
    MPIX_Termination_pending(comm, &is_still_pending);
    CHECK(is_still_pending == 1);
    if (strcmp(scope, "inter") == 0)
        MPI_Comm_free(&comm);
    SAY("saved at step %d", steps);
}

static void solve_until_signaled(int last_signal)
{
    for (int have_all = false; !have_all;) {
        usleep(5000);
        have_all = counts[last_signal] > 0;
        MPI_Allreduce(MPI_IN_PLACE, &have_all, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    SAY("%s", "saving");
    wait_while_held();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int signal = 1; signal < NSIG; signal++)
        if (counts[signal])
            SAY("got %d times %d", signal, counts[signal]);
    SAY("%s", "saved");
}

int main(int argc, char **argv)
{
    const int caught[] = {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGURG, SIGXCPU, SIGRTMIN + 1};
    bool is_counting = strcmp(argv[1], "count") == 0;
    for (size_t i = 0; is_counting && i < sizeof caught / sizeof *caught; i++)
        sigaction(caught[i], &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL);
    MPIX_Termination_set_handler(save_in_handler, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    SAY("ready %d", getpid());
    if (is_counting)
        solve_until_signaled(atoi(argv[2]));
    else if (strcmp(argv[1], "pending") == 0)
        solve_until_warned(argc > 2 ? argv[2] : "world");
    else
        pause(); /* the signal ends it, and the program then runs on beside the handler */
    MPI_Finalize();
    return 0;
}
