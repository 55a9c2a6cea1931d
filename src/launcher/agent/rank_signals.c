#include "launcher/agent/rank_signals.h"

#include "base/settings.h"
#include "launcher/agent/link_server.h"
#include "launcher/agent/rank_monitor.h"
#include "launcher/common/descendants.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/signal_reporter.h"
#include "launcher/common/signal_watch.h"
#include "launcher/scheduler/allocation.h"

#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

/* A scheduler may signal this host a little later than the one whose report has led to the order. */
#define FORWARDING_DELAY (250 * MILLISECOND)

/* Depending on its process tracking, a scheduler signals only what it has started, or the descendants
 * too. The sentinel is a child like the ranks, so what it has got, they have got, and must not get again.
 * Outside an allocation there is none: it would slow the start of every job, and a `kill $(pidof PATH)` for
 * mpiexec, which finds it too, would then reach no rank. */
static struct signal_reporter sentinel;
static ev_timer delay_timer;

static struct {
    unsigned ordered; /* and not yet forwarded */
    unsigned direct;  /* that the sentinel has got, and that no order has matched */
    int64_t direct_until;
} signals[NSIG];

static int warning_signal;

enum receiver { RECEIVER_AGENT, RECEIVER_WATCHDOG, RECEIVER_COUNT };

/* A signal that has reached both the agent and its watchdog was sent once. */
static void report_to_front_end(int signal, enum receiver receiver)
{
    static struct signal_tally {
        unsigned received[RECEIVER_COUNT];
        unsigned reported;
        int64_t valid_until;
    } tallies[NSIG];
    struct signal_tally *tally = &tallies[signal];
    if (clock_now() >= tally->valid_until)
        *tally = (struct signal_tally){0};
    tally->valid_until = clock_now() + SAME_SIGNAL_PERIOD;
    if (++tally->received[receiver] <= tally->reported)
        return;
    tally->reported++;
    sigaddset(&agent.job_signals, signal);
    agent_send((struct agent_message){.type = AGENT_GOT_SIGNAL, .number = signal}, NULL, 0);
}

static void on_own_signal(int signal)
{
    report_to_front_end(signal, RECEIVER_AGENT);
}

void rank_signals_on_signal_to_watchdog(int signal)
{
    report_to_front_end(signal, RECEIVER_WATCHDOG);
}

void rank_signals_catch(void)
{
    signal_watch_start(on_own_signal);
}

static unsigned count_direct(int signal)
{
    return clock_now() < signals[signal].direct_until ? signals[signal].direct : 0;
}

static void on_signal_to_sentinel(int signal)
{
    sigaddset(&agent.job_signals, signal);
    signals[signal].direct = count_direct(signal) + 1;
    signals[signal].direct_until = clock_now() + SAME_SIGNAL_PERIOD;
}

static void forward_ordered_signals(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        for (; signals[signal].ordered; signals[signal].ordered--) {
            if (count_direct(signal)) {
                signals[signal].direct--;
                continue;
            }
            struct local_rank *child;
            DL_FOREACH (agent.children, child)
                rank_monitor_signal(child, signal);
        }
    }
}

static void on_delay_passed(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    if (!signal_reporter_flush(&sentinel))
        forward_ordered_signals();
}

void rank_signals_forward(int signal)
{
    sigaddset(&agent.job_signals, signal);
    signals[signal].ordered++;
    /* The grace has begun, and a short one must be left to the ranks. */
    int64_t delay = settings.grace / 4 < FORWARDING_DELAY ? settings.grace / 4 : FORWARDING_DELAY;
    if (!ev_is_active(&sentinel.reader))
        forward_ordered_signals();
    else if (!ev_is_active(&delay_timer))
        timer_arm(&delay_timer, on_delay_passed, to_seconds(delay));
}

/* The job does without one that cannot be started, since a signal too many is better than no job. */
void rank_signals_start_sentinel(void)
{
    int ends[2];
    if (!allocation_is_present() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    /* Like each rank, it leads a process group. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char name[] = SIGNAL_REPORTER_NAME;
    char option[] = SIGNAL_REPORTER_OPTION;
    pid_t pid;
    int error =
        posix_spawn(&pid, process_own_path(), &actions, &attributes, (char *[]){name, option, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return;
    }
    descendants_spare(pid); /* it serves every attempt */
    sentinel =
        (struct signal_reporter){.on_signal = on_signal_to_sentinel, .on_flushed = forward_ordered_signals};
    signal_reporter_watch(&sentinel, ends[0]);
}

void rank_signals_on_initialized(struct local_rank *child)
{
    if (warning_signal)
        link_server_send(child, (struct link_message){.type = LINK_WARNING, .value = warning_signal}, NULL,
                         0);
}

void rank_signals_warn(int signal)
{
    warning_signal = signal;
    struct local_rank *child;
    DL_FOREACH (agent.children, child)
        if (child->state >= LOCAL_RANK_INITIALIZED)
            rank_signals_on_initialized(child);
}
