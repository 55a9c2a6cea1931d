#include "core/init/exit_handler.h"

#include "base/cleanup_journal.h"
#include "core/init/finalize_barrier.h"
#include "core/inject/injection.h"
#include "core/pmi/pmi.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/termination/quit.h"
#include "ft/service/service.h"

#include <stdlib.h>
#include <unistd.h>

static pid_t rank_pid; /* a forked child inherits the handler, but is no rank */

/* A process that closes its last session may open another, so only at exit is it certain to be done. */
static void pass_finalize_barrier(void)
{
    global_lock_acquire("MPI_Session_finalize");
    if (!finalize_barrier_is_passed()) {
        finalize_barrier_wait();
        pmi_report_finalized(true);
    }
    global_lock_release();
}

static void handle_exit(void)
{
    if (getpid() != rank_pid)
        return;
    injection_report_counts();
    quit_finish_exit();
    if (library_phase == PHASE_FINALIZED) {
        pass_finalize_barrier();
        service_flush_gossip(true);
    }
    journal_leave();
}

void exit_handler_register(void)
{
    rank_pid = getpid();
    atexit(handle_exit);
}
