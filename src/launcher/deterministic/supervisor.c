#include "launcher/deterministic/supervisor.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/mailbox.h"
#include "base/deterministic/notice.h"
#include "base/deterministic/turn.h"
#include "base/inherited_descriptors.h"
#include "base/memory.h"
#include "base/process_handle.h"
#include "base/resource_limit.h"
#include "launcher/common/agent_protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define SUPERVISOR_NAME "exeunt-turns"
/* Once the front end is gone, the ranks have so much real time. One that computes would keep the turn. */
#define ORPHAN_TIME (2 * SECOND)
enum { POLL_MILLISECONDS = 10, IDLE_POLL_MILLISECONDS = 500 };

/* A pid of a scheduled_process. */
struct watch {
    struct scheduled_process *process;
    pid_t pid;
    bool has_exited;
};

/* By the same index, but for the first descriptor, which is for SIGUSR1. */
static struct watch *watches;
static struct pollfd *descriptors;
static size_t count = 1;

static void add_watch(struct scheduled_process *process, pid_t pid)
{
    for (size_t i = 1; i < count; i++)
        if (watches[i].process == process && watches[i].pid == pid)
            return;
    int descriptor = process_handle_open(pid);
    if (descriptor < 0 && errno != ESRCH)
        notice_refuse("watch a process: %s", limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    watches[count] = (struct watch){.process = process, .pid = pid, .has_exited = descriptor < 0};
    descriptors[count++] = (struct pollfd){.fd = descriptor, .events = POLLIN};
}

static void watch_new_processes(void)
{
    for (uint32_t i = 0; i < shared_state->process_count; i++) {
        struct scheduled_process *process = &shared_state->processes[i];
        pid_t pids[] = {process->pid, process->program_pid};
        for (size_t j = 0; j < array_length(pids); j++)
            if (pids[j])
                add_watch(process, pids[j]);
    }
}

static void sleep_until_event(int milliseconds)
{
    poll(descriptors, count, milliseconds);
    struct signalfd_siginfo signal;
    if (descriptors[0].revents && read(descriptors[0].fd, &signal, sizeof signal) > 0)
        watch_new_processes();
    for (size_t i = 1; i < count; i++) {
        if (descriptors[i].fd < 0 || !descriptors[i].revents)
            continue;
        watches[i].has_exited = true;
        close(descriptors[i].fd);
        descriptors[i].fd = -1;
    }
}

/* Whether the process in which this one's threads run has exited. */
static bool has_lost_threads(const struct scheduled_process *process)
{
    pid_t pid = process->program_pid ? process->program_pid : process->pid;
    for (size_t i = 1; i < count; i++)
        if (watches[i].process == process && watches[i].pid == pid)
            return watches[i].has_exited;
    return false;
}

static bool has_new_exit(void)
{
    for (size_t i = 1; i < count; i++)
        if (watches[i].has_exited)
            return true;
    return false;
}

/* A wrapper may go on, and run another program. */
static void note_exit_of_program(struct scheduled_process *process)
{
    for (int kind = 0; kind < MAILBOX_KIND_COUNT; kind++)
        mailbox_clear(process, kind);
    process->thread_count = 1;
    process->threads[0].wake_reasons = 0;
    process->threads[0].due = turn_now();
    process->is_stopped = process->awaits_exit_of_program = false;
    process->entered_thread = 0;
    process->program_pid = 0;
}

static void note_exit(struct scheduled_process *process, pid_t pid)
{
    if (process->pid == pid) {
        process->pid = 0;
        process->awaits_exit = false;
    }
    if (process->program_pid == pid)
        note_exit_of_program(process);
    if (!process->pid && !process->program_pid) {
        process->has_exited = true;
        shared_state_remove_process(process);
    }
    shared_state->exit_count++;
    for (uint32_t i = 0; i < shared_state->live_count; i++) {
        struct scheduled_process *other = live_process(i);
        /* The kernel kills an agent's children when it dies. */
        if (other->is_rank && other->parent == process_index_of(process) && other->pid)
            other->awaits_exit = true;
        mailbox_signal(other, MAILBOX_HOST_FRAMES);
        mailbox_signal(other, MAILBOX_NETWORK_FRAMES);
        turn_wake(other, WAKE_ON_DESCRIPTOR | WAKE_ON_ANYONE, turn_now());
    }
}

static void note_exits(void)
{
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (watches[i].has_exited) {
            note_exit(watches[i].process, watches[i].pid);
            continue;
        }
        watches[kept] = watches[i];
        descriptors[kept++] = descriptors[i];
    }
    count = kept;
}

static bool awaits_any_exit(void)
{
    for (uint32_t i = 0; i < shared_state->live_count; i++)
        if (live_process(i)->awaits_exit || live_process(i)->awaits_exit_of_program)
            return true;
    return false;
}

/* Call with the turn, which was that of `holder` if it has exited. */
static void settle_exits(struct scheduled_process *holder)
{
    shared_state_follow_growth();
    watch_new_processes();
    note_exits();
    for (int64_t limit = libc_real_time() + KILL_TIMEOUT; awaits_any_exit() && libc_real_time() < limit;) {
        sleep_until_event(POLL_MILLISECONDS);
        note_exits();
    }
    for (uint32_t i = 0; i < shared_state->live_count; i++) /* what is left cannot be killed */
        live_process(i)->awaits_exit = live_process(i)->awaits_exit_of_program = false;
    /* The kernel makes a pidfd readable just before it signals the parent, under a lock that this takes. */
    waitpid(-1, NULL, WNOHANG);
    shared_state->supervisor_wants_turn = false;
    if (holder && !holder->has_exited)
        turn_pass_to(holder, &holder->threads[0]);
    else
        turn_pass();
}

static void kill_ranks_of_lost_front_end(void)
{
    static int64_t limit = NEVER;
    if (shared_state->processes[0].pid && !has_lost_threads(&shared_state->processes[0]))
        return;
    if (limit == NEVER)
        limit = libc_real_time() + ORPHAN_TIME;
    for (size_t i = 1; i < count && libc_real_time() >= limit; i++)
        if (watches[i].process->is_rank && !watches[i].has_exited)
            process_handle_signal(descriptors[i].fd, SIGKILL);
}

static _Noreturn void supervise(int signals)
{
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    setsid();
    dup2(signals, STDIN_FILENO);
    inherited_descriptors_close(STDOUT_FILENO);
    watches = memory_zeroed(1 + 2 * SCHEDULED_PROCESS_LIMIT, sizeof *watches);
    descriptors = memory_zeroed(1 + 2 * SCHEDULED_PROCESS_LIMIT, sizeof *descriptors);
    descriptors[0] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    watch_new_processes();
    for (;;) {
        struct scheduled_process *holder = turn_holder();
        if (!holder || (has_lost_threads(holder) && turn_take_from(holder))) {
            settle_exits(holder);
            if (count == 1)
                _exit(EXIT_SUCCESS);
        }
        /* It has been killed from outside. Whoever has the turn may yet pass it to one of its threads. */
        if (has_new_exit())
            shared_state->supervisor_wants_turn = true;
        kill_ranks_of_lost_front_end();
        bool is_urgent = has_new_exit() || !turn_holder() || !shared_state->processes[0].pid;
        sleep_until_event(is_urgent ? POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
    }
}

bool supervisor_start(void)
{
    sigset_t all, wakeup, former;
    sigfillset(&all);
    sigemptyset(&wakeup);
    sigaddset(&wakeup, SIGUSR1);
    int signals = signalfd(-1, &wakeup, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return false;
    sigprocmask(SIG_SETMASK, &all, &former);
    pid_t pid = fork();
    if (pid == 0) {
        own_process = NULL;
        supervise(signals);
    }
    int error = errno;
    sigprocmask(SIG_SETMASK, &former, NULL);
    close(signals);
    shared_state->supervisor_pid = pid;
    errno = error;
    return pid > 0;
}

bool supervisor_is_running(void)
{
    siginfo_t child = {0};
    return waitid(P_PID, (id_t)shared_state->supervisor_pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           child.si_pid == 0;
}

void supervisor_stop(void)
{
    if (!supervisor_is_running())
        return;
    libc.kill(shared_state->supervisor_pid, SIGKILL);
    waitpid(shared_state->supervisor_pid, NULL, 0);
}
