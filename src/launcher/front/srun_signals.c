#include "launcher/front/srun_signals.h"

#include "base/memory.h"
#include "base/procfs.h"
#include "launcher/common/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct srun {
    pid_t pid;
    uint64_t start_time; /* it is no child, so its pid may come to be another's */
    pid_t held_thread;   /* or 0 */
};

static struct srun *sruns;
static size_t srun_count;

void srun_signals_add(pid_t srun)
{
    sruns = memory_resize(sruns, srun_count + 1, sizeof *sruns);
    sruns[srun_count++] = (struct srun){srun, procfs_stat_field(srun, PROCFS_STAT_START_TIME), 0};
}

/* 0 if none is in sigwait. */
static pid_t find_signal_thread(pid_t pid)
{
    char *path = text_format("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    free(path);
    if (!threads)
        return 0;
    pid_t found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(threads));) {
        char call[16];
        pid_t thread = atoi(entry->d_name);
        procfs_read_thread_file(pid, thread, "syscall", call, sizeof call);
        if (atoi(call) == SYS_rt_sigtimedwait)
            found = thread;
    }
    closedir(threads);
    return found;
}

void srun_signals_hold(void)
{
    for (size_t i = 0; i < srun_count; i++) {
        struct srun *srun = &sruns[i];
        if (srun->held_thread || procfs_stat_field(srun->pid, PROCFS_STAT_START_TIME) != srun->start_time)
            continue;
        pid_t thread = find_signal_thread(srun->pid);
        if (!thread || ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
            continue;
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
        /* Only a thread that has stopped can be let go again. */
        waitpid(thread, NULL, __WALL);
        srun->held_thread = thread;
    }
}

void srun_signals_release(void)
{
    for (size_t i = 0; i < srun_count; i++)
        if (sruns[i].held_thread)
            ptrace(PTRACE_DETACH, sruns[i].held_thread, NULL, NULL);
}
