#include "launcher/common/system.h"

#include "base/clock.h"
#include "launcher/common/bytes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct rlimit descriptor_limit;
/* Such as the tee of `mpiexec ... > >(tee log)`. */
static struct bytes inherited_children;

void system_fail(int status, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    fprintf(stderr, "mpiexec: %s\n", line);
    exit(status);
}

void system_prepare(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor)
            system_fail(EXIT_FAILURE, "cannot open /dev/null: %m");
    getrlimit(RLIMIT_NOFILE, &descriptor_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptor_limit.rlim_max, descriptor_limit.rlim_max});
    signal(SIGCHLD, SIG_DFL);
}

void system_prepare_child(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    setrlimit(RLIMIT_NOFILE, &descriptor_limit);
    /* A shell ignores these two for a command in the background, but mpiexec passes them on. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void system_start_loop(void)
{
    /* The front end watches its standard streams, which may be files, and epoll refuses those. libev then
     * takes them to be always ready, which is right. */
    if (!ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_SIGNALFD))
        system_fail(EXIT_FAILURE, "cannot make an event loop: %m");
}

void timer_arm(ev_timer *timer, void (*fired)(struct ev_loop *, ev_timer *, int), double seconds)
{
    ev_timer_stop(EV_DEFAULT, timer);
    ev_now_update(EV_DEFAULT);
    ev_timer_init(timer, fired, seconds, 0);
    ev_timer_start(EV_DEFAULT, timer);
}

void io_watch(ev_io *watcher, void (*ready)(struct ev_loop *, ev_io *, int), int descriptor, int events)
{
    ev_io_init(watcher, ready, descriptor, events);
    ev_io_start(EV_DEFAULT, watcher);
}

void io_close(ev_io *watcher)
{
    ev_io_stop(EV_DEFAULT, watcher);
    close(watcher->fd);
}

static bool was_inherited(pid_t pid)
{
    const pid_t *pids = (const pid_t *)inherited_children.data;
    for (size_t i = 0; i < inherited_children.length / sizeof pid; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

/* A pid that is found stays that child's until it is reaped. */
static void list_children(struct bytes *pids)
{
    siginfo_t unused;
    if (waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) != 0)
        return;
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = atoi(entry->d_name);
        if (pid > 0 && waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            !was_inherited(pid))
            bytes_append(pids, &pid, sizeof pid);
    }
    closedir(processes);
}

void descendants_adopt(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    bytes_clear(&inherited_children);
    list_children(&inherited_children);
}

pid_t descendants_kill(double seconds)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    int64_t deadline = clock_now() + (int64_t)(seconds * SECOND);
    /* Each death hands this process the next generation. */
    for (;;) {
        struct bytes children = {0};
        list_children(&children);
        const pid_t *pids = (const pid_t *)children.data;
        size_t count = children.length / sizeof *pids;
        pid_t running = 0;
        for (size_t i = 0; i < count; i++) {
            kill(pids[i], SIGKILL);
            if (waitpid(pids[i], NULL, WNOHANG) == 0)
                running = pids[i];
        }
        bytes_clear(&children);
        if (count == 0 || (running && clock_now() >= deadline))
            return running;
        if (running)
            sigtimedwait(&child_signal, NULL, &(struct timespec){.tv_nsec = 20 * MILLISECOND});
    }
}

const char *system_own_path(void)
{
    static char *path;
    if (!path && !(path = realpath("/proc/self/exe", NULL)))
        system_fail(EXIT_FAILURE, "cannot find its own program: %m");
    return path;
}
