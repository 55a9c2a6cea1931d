#include "launcher/agent/starvation_detection.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "base/settings.h"
#include "base/thread.h"
#include "launcher/agent/link_server.h"

static bool is_runnable(pid_t pid)
{
    /* In MPI_Init the main thread may not have got as far as starting it. */
    pid_t thread = procfs_find_thread(pid, SERVICE_THREAD_NAME);
    return procfs_thread_state(pid, thread ? thread : pid) == 'R';
}

bool starvation_explains_silence(struct local_rank *child)
{
    /* In a deterministic run no time passes while a thread waits for a processor. */
    if (!settings.deterministic && child->is_linked && is_runnable(child->mpi_pid))
        return true;
    /* If the thread has run since the accusation, it sent LINK_RESUMED before it went to sleep. */
    link_server_read(child);
    return clock_now() < child->fence_refused_until;
}
