#include "core/coll/failure_timeout.h"

#include "core/comm/comm.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "core/progress/progress.h"

#include <utlist.h>

#define FAILURE_TIMEOUT (200 * MILLISECOND)

static void fail_collectives(UNUSED struct timer *timer)
{
    struct comm *comm;
    DL_FOREACH (comm_all, comm)
        if (!comm->collective->error && comm_failed_member(comm, 0))
            transfer_fail_context(library_engine, comm->collective->id, MPIX_ERR_PROC_FAILED);
}

void coll_start_failure_timeout(void)
{
    static struct timer timer = {.expire = fail_collectives};
    if (!timer.is_running)
        progress_start_timer(library_progress, &timer, FAILURE_TIMEOUT);
}

static void on_termination(UNUSED struct process_watcher *watcher, struct process *process)
{
    if (process_state(process) == PROCESS_FAILED)
        coll_start_failure_timeout();
}

void coll_watch_processes(void)
{
    static struct process_watcher watcher = {.ended = on_termination};
    process_watch(library_engine, &watcher);
}
