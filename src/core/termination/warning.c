#include "core/termination/warning.h"

#include "base/settings.h"
#include "base/tracepoint.h"
#include "core/coll/internal_collectives.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic bool is_warned;
static _Atomic bool is_logged;
static pid_t rank_pid;

void warning_set(int signal)
{
    /* In this order, since the job may end as soon as the warning can be seen. */
    if (!atomic_exchange(&is_logged, true))
        trace_event((struct event){.kind = EVENT_WARNED, .value = signal});
    is_warned = true;
}

bool warning_is_set(void)
{
    return is_warned;
}

static void on_signal(int signal)
{
    int saved_errno = errno;
    /* The child of a fork has the handler too, and must not write to its parent's log. */
    if (getpid() == rank_pid)
        warning_set(signal);
    errno = saved_errno;
}

void warning_catch_signals(void)
{
    rank_pid = getpid();
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&settings.warn_signals, signal) == 1)
            sigaction(signal, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

int warning_is_pending(struct comm *comm, int *flag)
{
    int is_any_warned = is_warned;
    int error = coll_scope_allreduce(MPI_IN_PLACE, &is_any_warned, 1, MPI_INT, MPI_MAX, comm,
                                     COLL_BOTH_GROUPS, &coll_blocking);
    if (!error)
        *flag = is_any_warned;
    return error;
}
