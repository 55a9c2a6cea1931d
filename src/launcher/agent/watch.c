#include "launcher/agent/watch.h"

#include "base/settings.h"
#include "launcher/agent/core_dumps.h"
#include "launcher/agent/links.h"
#include "launcher/agent/pmix_host.h"
#include "launcher/agent/resource_limits.h"
#include "launcher/agent/streams.h"
#include "launcher/common/system.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

/* How long a wrapper has to pass on the status of its MPI process. */
#define WRAPPER_SECONDS 0.5

void watch_release_world(struct local_world *world)
{
    if (--world->references)
        return;
    pmix_host_remove_world(world);
    LL_DELETE(agent.worlds, world);
    free(world->hosts);
    free(world);
}

void watch_report(struct child *child, struct exit_report report, const char *text)
{
    int signal;
    /* A wrapper may die first, as when SIGQUIT goes to its whole process group. */
    bool is_dumping = child->mpi_watcher.fd > 0 && core_dumps_protect(child, &signal);
    streams_drain(child);
    struct bytes payload = {0};
    report.pid = child_program_pid(child);
    bytes_append(&payload, &report, sizeof report);
    bytes_append(&payload, text, strlen(text));
    agent_send((struct wire_message){.type = WIRE_EXITED, .rank = child->id}, payload.data, payload.length);
    bytes_clear(&payload);
    links_close(child);
    ev_child_stop(EV_DEFAULT, &child->exit_watcher);
    ev_timer_stop(EV_DEFAULT, &child->deadline);
    if (child->mpi_watcher.fd > 0) {
        if (!is_dumping)
            pidfd_send_signal(child->mpi_watcher.fd, SIGKILL, NULL, 0);
        io_close(&child->mpi_watcher);
    }
    watch_release_world(child->world);
    DL_DELETE(agent.children, child);
    free(child);
    if (!agent.children && agent.emptied)
        agent.emptied();
}

static void decide_exit_kind(struct child *child, enum exit_kind kind)
{
    child->exit_kind = child->has_exit_kind ? child->exit_kind : kind;
    child->has_exit_kind = true;
}

static void report_exit(struct child *child, int code, int64_t cpu_time)
{
    char *limit = child->exit_kind == EXIT_SIGNAL ? resource_limits_explain(code, cpu_time) : NULL;
    watch_report(child, (struct exit_report){.kind = child->exit_kind, .code = code}, limit ? limit : "");
    free(limit);
}

static void on_exit_of_child(UNUSED struct ev_loop *loop, ev_child *watcher, UNUSED int events)
{
    struct child *child = container_of(watcher, struct child, exit_watcher);
    int status = watcher->rstatus;
    links_drain();
    decide_exit_kind(child, WIFSIGNALED(status) ? EXIT_SIGNAL : EXIT_STATUS);
    int code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    /* libev reaps one child for each call of a watcher. */
    report_exit(child, code, resource_limits_take_cpu_time());
}

void watch_begin(struct child *child)
{
    ev_child_init(&child->exit_watcher, on_exit_of_child, child->pid, 0);
    ev_child_start(EV_DEFAULT, &child->exit_watcher);
}

void watch_signal(const struct child *child, int signal)
{
    /* Each child leads a process group, which a wrapper such as timeout(1) may take its command out of. */
    if (child->mpi_watcher.fd > 0 && getpgid(child->mpi_pid) != child->pid)
        pidfd_send_signal(child->mpi_watcher.fd, signal, NULL, 0);
    if (getpgid(child->pid) != child->pid)
        kill(child->pid, signal);
    kill(-child->pid, signal);
}

static void give_up(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct child *child = container_of(timer, struct child, deadline);
    watch_report(child, (struct exit_report){.kind = child->exit_kind, .code = SIGKILL, .is_stuck = true},
                 "");
}

/* The rank runs no more, so the others need not wait for its core file to be written. */
static void report_core_dump(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct child *child = container_of(timer, struct child, deadline);
    links_drain();
    decide_exit_kind(child, EXIT_SIGNAL);
    report_exit(child, child->core_dump_signal, 0);
}

void watch_kill(struct child *child, enum exit_kind kind)
{
    if (core_dumps_protect(child, &child->core_dump_signal)) {
        /* From a timer, since the caller still uses the child. With no signal to report, its exit is awaited.
         */
        if (child->core_dump_signal)
            timer_arm(&child->deadline, report_core_dump, 0);
        return;
    }
    decide_exit_kind(child, kind);
    child->is_told = true;
    watch_signal(child, SIGKILL);
    if (child->deadline.cb != give_up)
        timer_arm(&child->deadline, give_up, STUCK_SECONDS);
}

static void on_grace_passed(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    watch_kill(container_of(timer, struct child, deadline), EXIT_ENDED);
}

static void on_quit_grace_passed(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    watch_kill(container_of(timer, struct child, deadline), EXIT_OVERRAN);
}

static void on_wrapper_lingering(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct child *child = container_of(timer, struct child, deadline);
    watch_kill(child, child->is_leaving ? EXIT_ENDED : EXIT_VANISHED);
}

static void set_deadline(struct child *child, void (*passed)(struct ev_loop *, ev_timer *, int),
                         double seconds)
{
    if (child->deadline.cb != give_up)
        timer_arm(&child->deadline, passed, seconds);
}

static void on_exit_of_mpi_process(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct child *child = container_of(watcher, struct child, mpi_watcher);
    links_drain();
    io_close(watcher);
    watcher->fd = 0;
    if (!child->is_finalized && !child->is_leaving)
        set_deadline(child, on_wrapper_lingering, WRAPPER_SECONDS);
}

static void watch_mpi_process(struct child *child)
{
    int descriptor = child->mpi_pid == child->pid ? -1 : pidfd_open(child->mpi_pid, 0);
    if (descriptor >= 0)
        io_watch(&child->mpi_watcher, on_exit_of_mpi_process, descriptor, EV_READ);
}

/* The rank times its own handler, so this is only for one that cannot run at all. */
static double backstop_seconds(void)
{
    return to_seconds(settings.grace) + 0.5;
}

void watch_hear(struct child *child, const struct link_message *message)
{
    if (message->type == LINK_HELLO) {
        watch_mpi_process(child);
        if (child->is_told)
            watch_kill(child, EXIT_ENDED);
    } else if (message->type == LINK_FINALIZED || message->type == LINK_INITIALIZED) {
        child->is_finalized = message->type == LINK_FINALIZED;
    } else if (message->type == LINK_LEAVING && message->cause == TERMINATION_QUIT) {
        child->is_leaving = true;
        set_deadline(child, on_quit_grace_passed, to_seconds(settings.quit_grace));
    } else if (message->type == LINK_LEAVING || message->type == LINK_ENDED ||
               message->type == LINK_EXPELLED) {
        child->is_leaving = true;
        decide_exit_kind(child, message->type == LINK_EXPELLED ? EXIT_FENCED : EXIT_ENDED);
        set_deadline(child, on_grace_passed, backstop_seconds());
    }
}

void watch_end(struct child *child, struct link_message ending, bool everyone)
{
    bool by_launcher = ending.subject.world == 0;
    if (child->is_told || (!by_launcher && (child->is_leaving || child->is_finalized)))
        return;
    child->is_told = true;
    if (by_launcher || !child->mpi_pid)
        decide_exit_kind(child, EXIT_ENDED);
    if (child->mpi_pid && !child->has_cards) {
        watch_kill(child, EXIT_ENDED);
        return;
    }
    if (child->is_linked)
        links_tell(child, ending, "", everyone);
    else if (child->has_exit_kind)
        watch_signal(child, SIGTERM);
    watch_signal(child, SIGCONT);
    set_deadline(child, on_grace_passed, backstop_seconds());
}
