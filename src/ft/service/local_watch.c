#include "ft/service/local_watch.h"

#include "base/core_dump_detection.h"
#include "base/process_handle.h"
#include "base/procfs.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 if it cannot be read. */
static uint64_t start_time_of(int64_t pid)
{
    return procfs_stat_field((pid_t)pid, PROCFS_STAT_START_TIME);
}

void local_watch_describe(struct member *self)
{
    struct stat space;
    self->pid = getpid();
    self->started = start_time_of(self->pid);
    self->pid_space = self->started && stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
}

bool local_watch_is_shared(const struct member *self, struct member other)
{
    return self->pid_space && self->host == other.host && self->pid_space == other.pid_space;
}

int local_watch_open(struct member member)
{
    int descriptor = process_handle_open((pid_t)member.pid);
    if (descriptor < 0)
        return descriptor;
    /* A time that cannot be read, as when descriptors have run out, does not show that the pid was reused. */
    uint64_t started = start_time_of(member.pid);
    if (started == member.started)
        return descriptor;
    int error = started ? ESRCH : errno;
    close(descriptor);
    errno = error == ENOENT ? ESRCH : error;
    return -1;
}

void local_watch_signal(struct member member, int signal)
{
    int descriptor = local_watch_open(member);
    if (descriptor < 0)
        return;
    process_handle_signal(descriptor, signal);
    close(descriptor);
}

bool local_watch_is_dumping_core(struct member member, int *signal)
{
    return core_dump_is_running((pid_t)member.pid, signal) && start_time_of(member.pid) == member.started;
}
