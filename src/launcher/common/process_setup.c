#include "launcher/common/process_setup.h"

#include "launcher/common/fatal_error.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIN_STACK_BYTES = 256 * 1024 };

static struct rlimit descriptor_limit, stack_limit;
static sighandler_t inherited_file_size_action;

/* ulimit -s is meant for the ranks. With a small one the PMIx library would overflow the agent's stack. */
static void secure_stack(void)
{
    getrlimit(RLIMIT_STACK, &stack_limit);
    if (stack_limit.rlim_cur >= MIN_STACK_BYTES)
        return;
    if (setrlimit(RLIMIT_STACK, &(struct rlimit){MIN_STACK_BYTES, stack_limit.rlim_max}) != 0)
        startup_error(EXIT_FAILURE,
                      "needs a stack of %d KiB, but the hard limit on the stack, ulimit -s, is %llu KiB",
                      MIN_STACK_BYTES / 1024, (unsigned long long)stack_limit.rlim_max / 1024);
}

void process_setup_self(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor)
            startup_error_errno(LIMIT_DESCRIPTOR, "cannot open /dev/null");
    getrlimit(RLIMIT_NOFILE, &descriptor_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptor_limit.rlim_max, descriptor_limit.rlim_max});
    secure_stack();
    signal(SIGCHLD, SIG_DFL);
    inherited_file_size_action = signal(SIGXFSZ, SIG_IGN);
}

void process_setup_child(pid_t parent)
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

int process_check_descriptors(int count)
{
    if (count == 0)
        return 0;
    int descriptor = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    int error = process_check_descriptors(count - 1);
    close(descriptor);
    return error;
}

const char *process_own_path(void)
{
    static char *path;
    if (!path)
        path = realpath("/proc/self/exe", NULL);
    if (!path)
        startup_error(EXIT_FAILURE, "cannot find its own program: %m");
    return path;
}
