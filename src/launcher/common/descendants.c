#include "launcher/common/descendants.h"

#include "base/clock.h"
#include "launcher/common/byte_buffer.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define RECHECK_PERIOD (20 * MILLISECOND)

/* Such as the tee of `mpiexec ... > >(tee log)`. */
static struct byte_buffer spared_children;

static bool is_spared(pid_t pid)
{
    const pid_t *pids = (const pid_t *)spared_children.data;
    for (size_t i = 0; i < spared_children.length / sizeof pid; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

/* A pid that is found stays that child's until it is reaped. */
static void list_children(struct byte_buffer *pids)
{
    siginfo_t unused;
    if (waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) != 0)
        return;
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
        pid_t pid = atoi(entry->d_name);
        if (pid > 0 && waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0 && !is_spared(pid))
            byte_buffer_append(pids, &pid, sizeof pid);
    }
    closedir(processes);
}

void descendants_adopt(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    descendants_spare_none();
    list_children(&spared_children);
}

void descendants_spare(pid_t child)
{
    byte_buffer_append(&spared_children, &child, sizeof child);
}

void descendants_spare_none(void)
{
    byte_buffer_clear(&spared_children);
}

pid_t descendants_kill(int64_t timeout)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    int64_t deadline = clock_now() + timeout;
    /* Each death hands this process the next generation. */
    for (;;) {
        struct byte_buffer children = {0};
        list_children(&children);
        const pid_t *pids = (const pid_t *)children.data;
        size_t count = children.length / sizeof *pids;
        pid_t running = 0;
        for (size_t i = 0; i < count; i++) {
            kill(pids[i], SIGKILL);
            if (waitpid(pids[i], NULL, WNOHANG) == 0)
                running = pids[i];
        }
        byte_buffer_clear(&children);
        if (count == 0 || (running && clock_now() >= deadline))
            return running;
        if (running)
            sigtimedwait(&child_signal, NULL, &(struct timespec){.tv_nsec = RECHECK_PERIOD});
    }
}
