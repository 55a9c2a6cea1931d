#include "base/deterministic/redirect_signals.h"

#include "base/deterministic/libc.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/turn.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `target` is as kill takes it. */
static bool is_reached(pid_t pid, pid_t target)
{
    if (!pid || target > 0)
        return pid && pid == target;
    return getpgid(pid) == (target ? -target : getpgrp());
}

/* Returns whether the signal reaches the process. */
static bool note_signal(struct scheduled_process *process, pid_t target, int signal)
{
    bool reaches_forked = is_reached(process->pid, target);
    bool reaches_program = is_reached(process->program_pid, target);
    if (!reaches_forked && !reaches_program)
        return false;
    if (signal == SIGKILL) {
        process->awaits_exit |= reaches_forked;
        process->awaits_exit_of_program |= reaches_program;
    } else if (process->is_rank && (signal == SIGSTOP || signal == SIGCONT)) {
        process->is_stopped = signal == SIGSTOP;
    }
    process->is_signalled = true;
    turn_wake(process, WAKE_ON_SIGNAL | WAKE_ON_DESCRIPTOR, turn_now());
    return true;
}

int scheduled_kill(pid_t target, int signal)
{
    if (!own_thread || signal <= 0)
        return libc.kill(target, signal);
    bool reaches_any = false, reaches_rank = false;
    for (uint32_t i = 0; i < shared_state->live_count; i++) {
        bool is_reached_by_it = note_signal(live_process(i), target, signal);
        reaches_any |= is_reached_by_it;
        reaches_rank |= is_reached_by_it && live_process(i)->is_rank;
    }
    if (signal == SIGSTOP && reaches_rank) {
        if (own_process->is_stopped)
            turn_sleep(0);
        return 0;
    }
    int result = libc.kill(target, signal);
    if (signal == SIGKILL && reaches_any) {
        shared_state->supervisor_wants_turn = true;
        turn_let_launcher_run();
    } else if (own_process->is_signalled && own_thread != &own_process->threads[0]) {
        turn_sleep(0);
    }
    return result;
}

int scheduled_raise(int signal)
{
    return own_thread && signal == SIGSTOP ? scheduled_kill(getpid(), signal) : libc.raise(signal);
}

/* 0 or less if the process has been reaped. */
static pid_t pid_of_pidfd(int pidfd)
{
    char path[64], line[128];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", pidfd);
    FILE *file = fopen(path, "re");
    pid_t pid = 0;
    while (file && !pid && fgets(line, sizeof line, file))
        if (strncmp(line, "Pid:", strlen("Pid:")) == 0)
            pid = (pid_t)strtol(line + strlen("Pid:"), NULL, 10);
    if (file)
        fclose(file);
    return pid;
}

/* No process of the job exits while this one has the turn, so the pid cannot be reused in between. */
int scheduled_pidfd_signal(int pidfd, int signal)
{
    pid_t pid = pid_of_pidfd(pidfd);
    if (pid > 0)
        return scheduled_kill(pid, signal);
    errno = ESRCH;
    return -1;
}

bool scheduled_is_stopped(pid_t pid)
{
    for (uint32_t i = 0; own_thread && i < shared_state->live_count; i++)
        if (live_process(i)->program_pid == pid)
            return live_process(i)->is_stopped;
    return false;
}

bool redirect_signals(const void *address)
{
    const struct got_patch table[] = {REDIRECTION(kill, scheduled_kill), REDIRECTION(raise, scheduled_raise)};
    return got_patch_replace_all(address, table, array_length(table));
}
