#include "core/init/use_count.h"

#include "core/checkpoint/folder_writer.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/init/finalize_barrier.h"
#include "core/init/startup.h"
#include "core/io/background_collective.h"
#include "core/p2p/buffered_send.h"
#include "core/pmi/pmi.h"
#include "core/runtime/library_phase.h"
#include "core/termination/role.h"

#include <assert.h>

static int users;

int use_count_increment(void)
{
    bool is_restart = startup_has_succeeded() && users == 0;
    int error = startup_run();
    if (error)
        return error;
    if (is_restart) {
        pmi_report_reinitialized();
        engine_resume(library_engine);
    }
    users++;
    library_phase = PHASE_ACTIVE;
    return MPI_SUCCESS;
}

void use_count_decrement(void)
{
    assert(users > 0);
    users--;
    /* The exit handlers of a quitter may finalize, but it has left the job already. */
    if (users > 0 || role_is_quitter())
        return;
    folder_writer_wait();
    background_collective_finish_alone(); /* for a file that was left open */
    buffered_drop(NULL);
    library_phase = PHASE_FINALIZED;
    trace_event((struct event){.kind = EVENT_FINALIZED});
    pmi_report_finalized(finalize_barrier_is_passed());
    engine_suspend(library_engine);
}

int use_count_get(void)
{
    return users;
}
