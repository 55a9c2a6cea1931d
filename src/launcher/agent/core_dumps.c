#include "launcher/agent/core_dumps.h"

#include "base/core_dump_detection.h"
#include "base/memory.h"
#include "base/process_handle.h"
#include "launcher/common/libev_helpers.h"

#include <signal.h>
#include <stdlib.h>
#include <utlist.h>

struct watched_core_dump {
    ev_io exit_watcher; /* on a process handle, since the process may be a wrapper's child */
    pid_t pid;
    struct watched_core_dump *next;
};

static struct watched_core_dump *dumps;
static bool are_killed;

static void forget(struct watched_core_dump *dump)
{
    agent_send((struct agent_message){.type = AGENT_CORE_DUMP_ENDED}, NULL, 0);
    io_close(&dump->exit_watcher);
    LL_DELETE(dumps, dump);
    free(dump);
}

static void on_exit_of_process(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    forget(container_of(watcher, struct watched_core_dump, exit_watcher));
}

bool core_dumps_protect(const struct local_rank *child, int *signal)
{
    pid_t pid = child_program_pid(child);
    if (are_killed || pid <= 0 || !core_dump_is_running(pid, signal))
        return false;
    struct watched_core_dump *dump;
    LL_SEARCH_SCALAR(dumps, dump, pid, pid);
    int descriptor = dump ? -1 : process_handle_open(pid);
    if (descriptor < 0)
        return true;
    dump = memory_zeroed(1, sizeof *dump);
    dump->pid = pid;
    LL_PREPEND(dumps, dump);
    io_watch(&dump->exit_watcher, on_exit_of_process, descriptor, EV_READ);
    agent_send(
        (struct agent_message){.type = AGENT_CORE_DUMP_BEGAN, .number = shown_pid(pid), .rank = child->id},
        NULL, 0);
    return true;
}

void core_dumps_kill_all(void)
{
    are_killed = true;
    while (dumps) {
        process_handle_signal(dumps->exit_watcher.fd, SIGKILL);
        forget(dumps);
    }
}
