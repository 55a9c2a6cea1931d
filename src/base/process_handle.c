#include "base/process_handle.h"

#include "base/memory.h"
#include "base/procfs.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLL_INTERVAL_MILLISECONDS = 25 };

struct polled_process {
    pid_t pid;
    uint64_t start_time;
    int socket;
};

static bool becomes_readable(int descriptor, int milliseconds)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds) > 0;
}

static bool is_gone(pid_t pid)
{
    return kill(pid, 0) != 0 && errno == ESRCH;
}

/* What cannot be read, as when descriptors have run out, is no sign of an exit. */
static bool has_exited(const struct polled_process *process)
{
    uint64_t start_time = procfs_stat_field(process->pid, PROCFS_STAT_START_TIME);
    if (!start_time)
        return is_gone(process->pid);
    if (process->start_time && start_time != process->start_time)
        return true;
    /* A process whose main thread has exited looks like a zombie while its other threads run. */
    return procfs_thread_state(process->pid, process->pid) == 'Z' &&
           procfs_stat_field(process->pid, PROCFS_STAT_THREADS) == 1;
}

static void *poll_process(void *argument)
{
    struct polled_process *process = argument;
    bool is_handle_closed = false;
    while (!is_handle_closed && !has_exited(process))
        is_handle_closed = becomes_readable(process->socket, POLL_INTERVAL_MILLISECONDS);
    /* A fork may have a copy of the socket, so closing it is not enough. */
    shutdown(process->socket, SHUT_WR);
    close(process->socket);
    free(process);
    return NULL;
}

static int open_without_pidfd(pid_t pid)
{
    struct polled_process process = {.pid = pid,
                                     .start_time = procfs_stat_field(pid, PROCFS_STAT_START_TIME)};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    process.socket = ends[1];
    struct polled_process *copy = memory_copy(&process, sizeof process);
    /* The socket keeps the pid as its owner, for process_handle_signal. */
    int error = fcntl(ends[0], F_SETOWN, pid) == 0 ? thread_start("exeunt-watch", poll_process, copy) : errno;
    if (!error)
        return ends[0];
    free(copy);
    close(ends[0]);
    close(ends[1]);
    errno = error;
    return -1;
}

int process_handle_open(pid_t pid)
{
    int handle = (int)syscall(SYSCALL_PIDFD_OPEN, pid, 0);
    /* Containers of that age answer a system call that they do not know with EPERM. */
    bool is_unknown = handle < 0 && (errno == ENOSYS || errno == EPERM);
    return is_unknown ? open_without_pidfd(pid) : handle;
}

void process_handle_signal(int handle, int signal)
{
    pid_t owner = fcntl(handle, F_GETOWN);
    if (owner <= 0)
        syscall(SYSCALL_PIDFD_SEND_SIGNAL, handle, signal, NULL, 0);
    else if (!becomes_readable(handle, 0))
        kill(owner, signal);
}
