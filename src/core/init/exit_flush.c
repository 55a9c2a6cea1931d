#include "core/init/exit_flush.h"

#include "base/clock.h"
#include "base/settings.h"
#include "core/engine/flush_before_exit.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"

#include <time.h>
#include <unistd.h>

/* Enough for TCP to send a segment four times. */
#define EXIT_TIMEOUT (3500 * MILLISECOND)
#define EXIT_CHECK_INTERVAL MILLISECOND

static pid_t pid_to_flush; /* a forked child has the sockets too, but they are not its to wait for */

void exit_flush_enable(void)
{
    pid_to_flush = getpid();
}

/* Whether the process may go on without this one, and so may want its last messages. */
static bool outlives_this_exit(const struct process *process)
{
    if (library_phase == PHASE_ACTIVE)
        return settings.on_failure == ON_FAILURE_CONTINUE;
    /* The processes of this world have passed MPI_Finalize too. */
    return process->contact.id.world != library_engine->self->contact.id.world;
}

static bool may_exit(void)
{
    /* Before MPI_Finalize a peer would take the closing for a broken connection, since this process still
     * runs. */
    if (flush_poll_before_exit(library_engine, library_phase != PHASE_ACTIVE))
        return false;
    for (struct process *process = process_table_first(library_engine); process; process = process->hh.next)
        if (outlives_this_exit(process) && !flush_is_acknowledged(process))
            return false;
    return true;
}

/* A destructor runs after all exit handlers, any of which may still use MPI. It must not deliver, and so
 * cannot use wait_until, since the buffers of pending operations may be gone. A quitter, which has stopped
 * the other threads, has closed its channels. */
__attribute__((destructor)) static void flush_at_exit(void)
{
    if (pid_to_flush != getpid() || global_lock_has_stopped_others())
        return;
    if (library_phase == PHASE_ACTIVE && settings.on_failure != ON_FAILURE_CONTINUE)
        return;
    int64_t deadline = progress_now(library_progress) + EXIT_TIMEOUT;
    if (!global_lock_stop_others(EXIT_TIMEOUT))
        return;
    while (!may_exit() && progress_now(library_progress) < deadline)
        nanosleep(&(struct timespec){.tv_nsec = EXIT_CHECK_INTERVAL}, NULL);
}
