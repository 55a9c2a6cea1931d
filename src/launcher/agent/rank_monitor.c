#include "launcher/agent/rank_monitor.h"

#include "base/job_signals.h"
#include "base/process_handle.h"
#include "base/settings.h"
#include "launcher/agent/core_dumps.h"
#include "launcher/agent/embedded_pmix.h"
#include "launcher/agent/link_server.h"
#include "launcher/agent/rank_stdio.h"
#include "launcher/agent/rlimit_diagnosis.h"
#include "launcher/common/libev_helpers.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

/* How long a wrapper has to pass on the status of its MPI process. */
#define WRAPPER_SECONDS 0.5
/* How long after a wrapper has died of a signal to every process the agent may learn of that signal. */
#define JOB_SIGNAL_SECONDS 0.5
#define GRACE_MARGIN_SECONDS 0.5

void rank_monitor_release_world(struct local_world *world)
{
    if (--world->references)
        return;
    embedded_pmix_remove_world(world);
    LL_DELETE(agent.worlds, world);
    free(world->hosts);
    free(world);
}

void rank_monitor_report_exit(struct local_rank *child, struct exit_report report, const char *text)
{
    int signal;
    /* A wrapper may die first, as when SIGQUIT goes to its whole process group. */
    bool is_dumping = child->mpi_watcher.fd > 0 && core_dumps_protect(child, &signal);
    rank_stdio_drain(child);
    embedded_pmix_on_exit(child, report);
    struct byte_buffer payload = {0};
    report.pid = shown_pid(child_program_pid(child));
    byte_buffer_append(&payload, &report, sizeof report);
    byte_buffer_append(&payload, text, strlen(text));
    agent_send((struct agent_message){.type = AGENT_EXITED, .rank = child->id}, payload.data, payload.length);
    byte_buffer_clear(&payload);
    link_server_close(child);
    ev_child_stop(EV_DEFAULT, &child->exit_watcher);
    ev_timer_stop(EV_DEFAULT, &child->deadline);
    if (child->mpi_watcher.fd > 0) {
        if (!is_dumping)
            process_handle_signal(child->mpi_watcher.fd, SIGKILL);
        io_close(&child->mpi_watcher);
    }
    rank_monitor_release_world(child->world);
    DL_DELETE(agent.children, child);
    free(child);
    if (!agent.children && agent.on_last_child_gone)
        agent.on_last_child_gone();
}

/* The first cause stands: the SIGKILL that a rank dies of is not why it was killed. */
static void decide_cause(struct local_rank *child, enum termination_cause cause)
{
    if (child->cause == TERMINATION_NONE)
        child->cause = cause;
}

static void report_exit(struct local_rank *child, int code, int64_t cpu_time)
{
    char *limit = child->cause == TERMINATION_SIGNAL ? rlimit_diagnosis_explain(code, cpu_time) : NULL;
    rank_monitor_report_exit(child, (struct exit_report){.cause = child->cause, .code = code},
                             limit ? limit : "");
    free(limit);
}

static bool is_job_signal(int signal)
{
    return sigismember(&agent.job_signals, signal) == 1;
}

/* A shell dies at once of a signal to the job, while the program that it runs may be writing a checkpoint. */
static bool has_outlived_wrapper(const struct local_rank *child, int status)
{
    if (!WIFSIGNALED(status) || child->mpi_watcher.fd <= 0)
        return false;
    int signal = WTERMSIG(status);
    bool is_running = poll(&(struct pollfd){.fd = child->mpi_watcher.fd, .events = POLLIN}, 1, 0) == 0;
    /* core_dumps.c looks after these. */
    bool dumps_core = signal == SIGQUIT || signal == SIGABRT;
    /* A rank that has a deadline is terminating already. */
    bool may_be_job_signal =
        is_job_signal(signal) || (job_signal_is_forwarded(signal) && !ev_is_active(&child->deadline));
    /* The process group keeps the wrapper's pid from being reused. */
    return may_be_job_signal && !dumps_core && is_running && getpgid(child->mpi_pid) == child->pid;
}

static void report_wrapper_signal(struct local_rank *child)
{
    decide_cause(child, TERMINATION_SIGNAL);
    report_exit(child, child->wrapper_signal, 0);
}

static void on_job_signal_overdue(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct local_rank *child = container_of(timer, struct local_rank, deadline);
    if (is_job_signal(child->wrapper_signal))
        return;
    link_server_drain();
    report_wrapper_signal(child);
}

static void on_exit_of_child(UNUSED struct ev_loop *loop, ev_child *watcher, UNUSED int events)
{
    struct local_rank *child = container_of(watcher, struct local_rank, exit_watcher);
    int status = watcher->rstatus;
    link_server_drain();
    if (has_outlived_wrapper(child, status)) {
        child->wrapper_signal = WTERMSIG(status);
        ev_child_stop(EV_DEFAULT, watcher);
        if (!is_job_signal(child->wrapper_signal))
            timer_arm(&child->deadline, on_job_signal_overdue, JOB_SIGNAL_SECONDS);
        return;
    }
    decide_cause(child, WIFSIGNALED(status) ? TERMINATION_SIGNAL : TERMINATION_EXIT);
    int code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    /* libev reaps one child for each call of a watcher. */
    report_exit(child, code, rlimit_diagnosis_take_cpu_time());
}

void rank_monitor_begin(struct local_rank *child)
{
    ev_child_init(&child->exit_watcher, on_exit_of_child, child->pid, 0);
    ev_child_start(EV_DEFAULT, &child->exit_watcher);
}

void rank_monitor_signal(const struct local_rank *child, int signal)
{
    /* Each child leads a process group, which a wrapper such as timeout(1) may take its command out of. */
    if (child->mpi_watcher.fd > 0 && getpgid(child->mpi_pid) != child->pid)
        process_handle_signal(child->mpi_watcher.fd, signal);
    if (getpgid(child->pid) != child->pid)
        kill(child->pid, signal);
    kill(-child->pid, signal);
}

static void on_kill_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct local_rank *child = container_of(timer, struct local_rank, deadline);
    rank_monitor_report_exit(
        child, (struct exit_report){.cause = child->cause, .code = SIGKILL, .is_stuck = true}, "");
}

/* The rank runs no more, so the others need not wait for its core file to be written. */
static void report_core_dump(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct local_rank *child = container_of(timer, struct local_rank, deadline);
    link_server_drain();
    decide_cause(child, TERMINATION_SIGNAL);
    report_exit(child, child->core_dump_signal, 0);
}

void rank_monitor_kill(struct local_rank *child, enum termination_cause cause)
{
    if (core_dumps_protect(child, &child->core_dump_signal)) {
        /* From a timer, since the caller still uses the child. With no signal to report, its exit is awaited.
         */
        if (child->core_dump_signal)
            timer_arm(&child->deadline, report_core_dump, 0);
        return;
    }
    decide_cause(child, cause);
    child->is_ordered_to_terminate = true;
    rank_monitor_signal(child, SIGKILL);
    if (child->deadline.cb != on_kill_timeout)
        timer_arm(&child->deadline, on_kill_timeout, to_seconds(KILL_TIMEOUT));
}

static void on_grace_passed(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    rank_monitor_kill(container_of(timer, struct local_rank, deadline), TERMINATION_IN_SCOPE);
}

static void on_quit_grace_passed(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    rank_monitor_kill(container_of(timer, struct local_rank, deadline), TERMINATION_QUIT_TIMEOUT);
}

static void on_wrapper_lingering(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct local_rank *child = container_of(timer, struct local_rank, deadline);
    rank_monitor_kill(child, child->is_leaving ? TERMINATION_IN_SCOPE : TERMINATION_VANISHED);
}

/* Once the child has been sent SIGKILL, only that deadline counts. */
static void set_deadline(struct local_rank *child, void (*passed)(struct ev_loop *, ev_timer *, int),
                         double seconds)
{
    if (child->deadline.cb != on_kill_timeout)
        timer_arm(&child->deadline, passed, seconds);
}

static void on_exit_of_mpi_process(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct local_rank *child = container_of(watcher, struct local_rank, mpi_watcher);
    link_server_drain();
    io_close(watcher);
    watcher->fd = 0;
    if (child->wrapper_signal) {
        report_wrapper_signal(child);
    } else if (child->state != LOCAL_RANK_FINALIZED && !child->is_leaving) {
        set_deadline(child, on_wrapper_lingering, WRAPPER_SECONDS);
    }
}

static void watch_mpi_process(struct local_rank *child)
{
    /* The exit of the rank's earlier program may not have been handled yet. */
    if (child->mpi_watcher.fd > 0) {
        io_close(&child->mpi_watcher);
        child->mpi_watcher.fd = 0;
    }
    int descriptor = child->mpi_pid == child->pid ? -1 : process_handle_open(child->mpi_pid);
    if (descriptor >= 0)
        io_watch(&child->mpi_watcher, on_exit_of_mpi_process, descriptor, EV_READ);
}

/* The rank times its own handler, so this is only for one that cannot run at all. */
static double kill_delay_seconds(void)
{
    return to_seconds(settings.grace) + GRACE_MARGIN_SECONDS;
}

static void on_leaving(struct local_rank *child, enum termination_cause cause)
{
    child->is_leaving = true;
    decide_cause(child, cause);
    set_deadline(child, on_grace_passed, kill_delay_seconds());
}

static void on_spared(struct local_rank *child)
{
    /* The launcher's own order to terminate may have crossed the message. */
    if (child->is_leaving || child->cause != TERMINATION_NONE)
        return;
    child->is_ordered_to_terminate = false; /* so that such an order still reaches it */
    set_deadline(child, on_quit_grace_passed, to_seconds(settings.quit_grace));
}

void rank_monitor_on_message(struct local_rank *child, const struct link_message *message)
{
    switch (message->type) {
    case LINK_HELLO:
        child->state = LOCAL_RANK_INITIALIZING;
        watch_mpi_process(child);
        /* It has outlived its SIGTERM, and would now wait for addresses that never come. */
        if (child->is_ordered_to_terminate)
            rank_monitor_kill(child, TERMINATION_IN_SCOPE);
        break;
    case LINK_FINALIZED:
        child->state = LOCAL_RANK_FINALIZED;
        break;
    case LINK_INITIALIZED:
        if (child->state == LOCAL_RANK_FINALIZED)
            child->state = LOCAL_RANK_INITIALIZED;
        break;
    case LINK_LEAVING:
        if (message->cause != TERMINATION_QUIT) {
            on_leaving(child, TERMINATION_IN_SCOPE);
            break;
        }
        /* A quitter runs its exit handlers, and how it then exits counts. */
        child->is_leaving = true;
        set_deadline(child, on_quit_grace_passed, to_seconds(settings.quit_grace));
        break;
    case LINK_TERMINATED_BY_PEER:
        on_leaving(child, TERMINATION_IN_SCOPE);
        break;
    case LINK_SPARED:
        on_spared(child);
        break;
    case LINK_EXPELLED:
        on_leaving(child, TERMINATION_SILENCE);
        break;
    default:
        break;
    }
}

void rank_monitor_terminate(struct local_rank *child, struct link_message order, bool reaches_all_connected)
{
    bool is_by_launcher = order.subject.world == 0;
    bool exits_by_itself = child->is_leaving || child->state == LOCAL_RANK_FINALIZED;
    if (child->is_ordered_to_terminate || (exits_by_itself && !is_by_launcher))
        return;
    child->is_ordered_to_terminate = true;
    /* Otherwise the rank decides: it may be failing or quitting at this very moment, and if not, it answers
     * with LINK_TERMINATED_BY_PEER. */
    if (is_by_launcher || child->state == LOCAL_RANK_STARTED)
        decide_cause(child, TERMINATION_IN_SCOPE);
    if (child->state == LOCAL_RANK_INITIALIZING) {
        rank_monitor_kill(child, TERMINATION_IN_SCOPE);
        return;
    }
    if (child->is_linked)
        link_server_send(child, order, "", reaches_all_connected ? 1 : 0);
    else if (child->cause != TERMINATION_NONE)
        rank_monitor_signal(child, SIGTERM);
    rank_monitor_signal(child, SIGCONT);
    set_deadline(child, on_grace_passed, kill_delay_seconds());
}
