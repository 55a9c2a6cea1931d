#include "core/termination/sibling_faults.h"

#include "base/compiler.h"
#include "base/thread.h"
#include "core/runtime/global_lock.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* SIGABRT is how an assertion, an uncaught exception or a call of a destroyed object's method ends. */
static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

static struct sigaction former_actions[NSIG];
static pid_t quitting_process, quitting_thread;

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool is_fault_of_sibling(int number, const siginfo_t *info)
{
    /* A child that an exit handler forks inherits this handler. */
    bool is_sibling = getpid() == quitting_process && thread_id() != quitting_thread;
    /* What kill sends is meant for the process, whichever thread happens to get it. */
    bool is_own_doing = info->si_code > 0 || (info->si_code == SI_TKILL && info->si_pid == quitting_process);
    /* It would leave the library locked and half updated. */
    bool is_inside_library = global_lock_thread.depth > 0;
    /* Garbage collectors and the like protect pages on purpose, and their handler lets the thread go on. */
    bool may_be_intended =
        number == SIGSEGV && info->si_code == SEGV_ACCERR && is_function(&former_actions[number]);
    return is_sibling && is_own_doing && !is_inside_library && !may_be_intended;
}

static _Noreturn void end_thread(void)
{
    /* Without its main thread a process looks like a zombie, and loses most of /proc/PID. */
    while (thread_id() == quitting_process)
        pause();
    /* Unlike pthread_exit this unwinds nothing, so it runs no more of the application's code. The kernel
     * still releases a thread that joins this one. */
    for (;;)
        syscall(SYS_exit, 0);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    const struct sigaction *former = &former_actions[number];
    if (!is_function(former) || former->sa_flags & SA_RESETHAND)
        sigaction(number, is_function(former) ? &(struct sigaction){.sa_handler = SIG_DFL} : former, NULL);
    if (!is_function(former))
        raise(number); /* it is delivered when this handler returns, so a core file shows the fault's place */
    else if (former->sa_flags & SA_SIGINFO)
        former->sa_sigaction(number, info, context);
    else
        former->sa_handler(number);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (is_fault_of_sibling(number, info))
        end_thread();
    pass_on(number, info, context);
}

void sibling_faults_contain(void)
{
    quitting_process = getpid();
    quitting_thread = thread_id();
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < array_length(fault_signals); i++) {
        int number = fault_signals[i];
        /* In two steps, since the handler may run before sigaction has stored the former action. */
        sigaction(number, NULL, &former_actions[number]);
        sigaction(number, &action, NULL);
    }
}

void sibling_faults_unblock(void)
{
    sigset_t faults;
    sigemptyset(&faults);
    for (size_t i = 0; i < array_length(fault_signals); i++)
        sigaddset(&faults, fault_signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}
