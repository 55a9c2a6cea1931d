#include "core/termination/signal_termination.h"

#include "base/cleanup_journal.h"
#include "base/compiler.h"
#include "base/termination.h"
#include "core/termination/role.h"
#include "core/termination/termination_handler.h"
#include "ft/service/event_loop.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static _Atomic pid_t rank_pid; /* 0 until MPI is initialized */
static _Atomic bool has_handler;
static _Atomic int caught_signal;

/* In a signal handler, the process dies when that returns. */
static void raise_with_default_action(int signal)
{
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
}

/* The process dies of the signal in the end, so its launcher sees what it would have seen without a handler.
 */
static void terminate(UNUSED struct task *task)
{
    int status = termination_exit_status(TERMINATION_SIGNAL, caught_signal);
    termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, status);
    termination_flush_output();
    journal_leave();
    raise_with_default_action(caught_signal);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, caught_signal);
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
    _exit(status); /* the first process of a container is immune to the default action */
}

static void on_signal(int signal, siginfo_t *info, UNUSED void *context)
{
    static struct task task = {.run = terminate};
    int saved_errno = errno;
    /* The child of a fork has no service thread, and a program that raises the signal expects no return. */
    bool is_for_handler = getpid() == rank_pid && (info->si_code > 0 || info->si_pid != rank_pid);
    /* The decision is made here, since the signal may end a sleep of the program, which then goes on to exit.
     */
    if (is_for_handler && role_take_despite_claim(ROLE_TERMINATED)) {
        caught_signal = signal;
        task_schedule_from_signal(&task);
    } else if (!is_for_handler || role_is_quitter()) {
        raise_with_default_action(signal);
    }
    errno = saved_errno;
}

static void catch_signals(void)
{
    static const int signals[] = {SIGTERM, SIGINT};
    if (!rank_pid || !has_handler)
        return;
    for (size_t i = 0; i < array_length(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL)
            continue;
        action = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
        sigaction(signals[i], &action, NULL);
    }
}

void signal_termination_on_initialized(void)
{
    rank_pid = getpid();
    catch_signals();
}

int signal_termination_set_handler(MPIX_Termination_function *handler, void *state)
{
    termination_handler_set(handler, state);
    has_handler = handler != NULL;
    catch_signals();
    return MPI_SUCCESS;
}
