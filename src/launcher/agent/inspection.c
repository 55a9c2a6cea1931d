#include "launcher/agent/inspection.h"

#include "base/inherited_descriptors.h"
#include "base/memory.h"
#include "launcher/agent/agent_state.h"
#include "launcher/agent/inspector.h"
#include "launcher/agent/rlimit_diagnosis.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

static struct {
    int number;
    struct inspection_request *requests; /* NULL if none is under way */
    size_t count, answered_count;        /* they are answered in order */
    ev_io reader;
    ev_child exit_watcher;
    ev_timer deadline;
} inspection;

static void answer_next(const char *text, size_t bytes)
{
    struct process_id rank = inspection.requests[inspection.answered_count++].rank;
    agent_send((struct agent_message){.type = AGENT_INSPECTED, .number = inspection.number, .rank = rank},
               text, bytes);
}

/* The reason is for the ranks that are left. If the inspector is killed, Linux resumes the thread it holds.
 */
static void finish(const char *reason)
{
    char *remark = text_format("%ccannot be inspected: %s\n", REPORT_LINE_REMARK, reason);
    while (inspection.answered_count < inspection.count)
        answer_next(remark, strlen(remark));
    free(remark);
    agent_send((struct agent_message){.type = AGENT_INSPECTION_OVER, .number = inspection.number}, NULL, 0);
    /* Once it has been reaped, its pid may be another's. */
    if (ev_is_active(&inspection.exit_watcher) && !ev_is_pending(&inspection.exit_watcher))
        kill(inspection.exit_watcher.pid, SIGKILL);
    if (ev_is_active(&inspection.reader))
        io_close(&inspection.reader);
    ev_timer_stop(EV_DEFAULT, &inspection.deadline);
    free(inspection.requests);
    inspection.requests = NULL;
}

void inspection_cancel(void)
{
    if (inspection.requests)
        finish("it has terminated");
    ev_child_stop(EV_DEFAULT, &inspection.exit_watcher);
}

static void on_deadline(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    finish("it takes too long on this host");
}

static void on_answer(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    static char text[INSPECTOR_MAX_ANSWER_BYTES];
    ssize_t length = recv(reader->fd, text, sizeof text, MSG_DONTWAIT);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (length > 0) {
        answer_next(text, (size_t)length);
        timer_arm(&inspection.deadline, on_deadline, to_seconds(INSPECTION_TIMEOUT));
    }
    if (length <= 0 || inspection.answered_count == inspection.count)
        finish("the process that reads stacks has died");
}

static void on_inspector_exit(UNUSED struct ev_loop *loop, ev_child *watcher, UNUSED int events)
{
    ev_child_stop(EV_DEFAULT, watcher);
    /* Or it would count for the next rank that exits. */
    rlimit_diagnosis_take_cpu_time();
}

/* 0 for a rank that has just exited. */
static pid_t find_pid(struct process_id rank)
{
    const struct local_rank *child;
    DL_FOREACH (agent.children, child)
        if (process_id_equal(child->id, rank))
            return child_program_pid(child);
    return 0;
}

static _Noreturn void run_inspector(pid_t agent_pid, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != agent_pid)
        _exit(EXIT_FAILURE);
    /* Others learn from the closing of the agent's descriptors that it, or a rank's input, has ended. */
    dup2(socket, STDOUT_FILENO);
    inherited_descriptors_close(STDERR_FILENO + 1);
    for (size_t i = 0; i < inspection.count; i++) {
        char *text = inspector_describe(find_pid(inspection.requests[i].rank), &inspection.requests[i]);
        if (send(STDOUT_FILENO, text, strlen(text), MSG_NOSIGNAL) < 0)
            _exit(EXIT_FAILURE);
        free(text);
    }
    _exit(EXIT_SUCCESS);
}

/* Returns 0 or an errno value. */
static int fork_inspector(void)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return errno;
    pid_t agent_pid = getpid();
    pid_t pid = fork();
    if (pid == 0)
        run_inspector(agent_pid, sockets[1]);
    int error = errno;
    close(sockets[1]);
    if (pid < 0) {
        close(sockets[0]);
        return error;
    }
    ev_child_stop(EV_DEFAULT, &inspection.exit_watcher);
    ev_child_init(&inspection.exit_watcher, on_inspector_exit, pid, 0);
    ev_child_start(EV_DEFAULT, &inspection.exit_watcher);
    io_watch(&inspection.reader, on_answer, sockets[0], EV_READ);
    timer_arm(&inspection.deadline, on_deadline, to_seconds(INSPECTION_TIMEOUT));
    return 0;
}

void inspection_start(int number, const char *payload, size_t bytes)
{
    if (inspection.requests)
        finish("another inspection has begun");
    inspection.number = number;
    inspection.requests = memory_copy(payload, bytes);
    inspection.count = bytes / sizeof *inspection.requests;
    inspection.answered_count = 0;
    int error = fork_inspector();
    if (error)
        finish(strerror(error));
}
