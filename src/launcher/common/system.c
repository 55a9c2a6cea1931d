#include "launcher/common/system.h"

#include "base/clock.h"
#include "launcher/common/bytes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* An epoll set, a signalfd and an eventfd. libev would open the last two later, and cannot do without. */
enum { LOOP_DESCRIPTORS = 3 };
enum { LEAST_STACK_BYTES = 256 * 1024 };

static struct rlimit descriptor_limit, stack_limit;
static sighandler_t inherited_file_size_action;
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

void system_fail_call(enum limit_request request, const char *format, ...)
{
    struct limit_text cause = limit_explain(errno, request, 0);
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    system_fail(EXIT_FAILURE, "%s: %s", what, cause.text);
}

/* ulimit -s is meant for the ranks. With a small one the PMIx library would overflow the agent's stack. */
static void secure_stack(void)
{
    getrlimit(RLIMIT_STACK, &stack_limit);
    if (stack_limit.rlim_cur >= LEAST_STACK_BYTES)
        return;
    if (setrlimit(RLIMIT_STACK, &(struct rlimit){LEAST_STACK_BYTES, stack_limit.rlim_max}) != 0)
        system_fail(EXIT_FAILURE,
                    "needs a stack of %d KiB, but the hard limit on the stack, ulimit -s, is %llu KiB",
                    LEAST_STACK_BYTES / 1024, (unsigned long long)stack_limit.rlim_max / 1024);
}

void system_prepare(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor)
            system_fail_call(LIMIT_DESCRIPTOR, "cannot open /dev/null");
    getrlimit(RLIMIT_NOFILE, &descriptor_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptor_limit.rlim_max, descriptor_limit.rlim_max});
    secure_stack();
    signal(SIGCHLD, SIG_DFL);
    inherited_file_size_action = signal(SIGXFSZ, SIG_IGN);
}

void system_prepare_child(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    setrlimit(RLIMIT_NOFILE, &descriptor_limit);
    setrlimit(RLIMIT_STACK, &stack_limit);
    signal(SIGXFSZ, inherited_file_size_action);
    /* A shell ignores these two for a command in the background, but mpiexec passes them on. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void on_error_in_libev(const char *what)
{
    system_fail_call(LIMIT_DESCRIPTOR, "%s", what);
}

void system_start_loop(void)
{
    ev_set_syserr_cb(on_error_in_libev);
    /* The front end watches its standard streams, which may be files, and epoll refuses those. libev then
     * takes them to be always ready, which is right. */
    errno = system_check_descriptors(LOOP_DESCRIPTORS);
    if (errno || !ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_SIGNALFD))
        system_fail_call(LIMIT_DESCRIPTOR, "cannot make an event loop");
}

int system_check_descriptors(int count)
{
    if (count == 0)
        return 0;
    int descriptor = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    int error = system_check_descriptors(count - 1);
    close(descriptor);
    return error;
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
