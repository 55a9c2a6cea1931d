#include "base/core_dump_detection.h"

#include "base/procfs.h"

#include <sys/wait.h>

bool core_dump_is_running(pid_t pid, int *signal)
{
    if (procfs_status_field(pid, "CoreDumping:") == 0)
        return false;
    int status = (int)procfs_stat_field(pid, PROCFS_STAT_EXIT_CODE);
    *signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return true;
}
