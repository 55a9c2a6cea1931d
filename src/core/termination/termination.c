#include "core/termination/termination.h"

#include "base/settings.h"
#include "core/dynamic/connected_worlds.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/error/errhandler.h"
#include "core/pmi/pmi.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/termination/quit.h"
#include "core/termination/role.h"
#include "core/termination/scope.h"
#include "core/termination/termination_exit.h"
#include "core/termination/termination_handler.h"
#include "ft/service/service.h"

#include <stdlib.h>

/* `comm` is NULL for everyone. */
static _Noreturn void abort_scope(struct comm *comm, enum termination_cause cause, int status)
{
    int exit_status = termination_exit_status(cause, status);
    if (!role_is_enabled())
        termination_exit_now(exit_status);
    if (!role_take_despite_claim(ROLE_ABORTER) && !quit_is_by_this_thread())
        global_lock_park();
    termination_flush_output();
    trace_event((struct event){.kind = EVENT_ABORT, .value = status});
    scope_announce(settings.on_failure == ON_FAILURE_CONTINUE ? comm : NULL, cause, status);
    service_flush_gossip(true);
    termination_exit_now(exit_status);
}

int termination_abort(MPI_Comm handle, int status)
{
    if (!pmi_features()->gives_verdict)
        termination_explain("MPI_Abort was called with status %d", status);
    abort_scope(handle == MPI_COMM_WORLD ? NULL : object_from_handle(handle, OBJECT_COMM), TERMINATION_ABORT,
                status);
}

static void abort_for_error(struct object *object, const char *message, UNUSED int code)
{
    termination_explain("%s", message);
    abort_scope(role_is_enabled() ? scope_of_object(object) : NULL, TERMINATION_FATAL_ERROR, EXIT_FAILURE);
}

static void abort_all_for_error(const char *message, UNUSED int code)
{
    termination_explain("%s", message);
    abort_scope(NULL, TERMINATION_FATAL_ERROR, EXIT_FAILURE);
}

void termination_report_fatal(const char *text)
{
    termination_explain("%s", text);
    termination_flush_output();
}

void termination_register_error_handlers(void)
{
    errhandler_hooks = (struct errhandler_hooks){abort_all_for_error, abort_for_error, role_is_quitter,
                                                 quit_abandon_exit_handler_if_asked};
}

static int origin_rank(const struct termination *termination)
{
    return termination->origin.world == launch_info->self.world ? (int)termination->origin.rank
                                                                : MPI_UNDEFINED;
}

/* In place of a launcher's verdict one process names the failure: rank 0, or rank 1 if rank 0 has failed. */
static void explain_failure(const struct termination *failure)
{
    uint64_t reporter = origin_rank(failure) == 0 ? 1 : 0;
    if (launch_info->self.rank != reporter)
        return;
    const char *who = origin_rank(failure) == MPI_UNDEFINED ? "another world's rank" : "rank";
    const char *what = "failed";
    if (termination_needs_fence(failure->cause))
        what = "gone silent";
    else if (failure->cause == TERMINATION_CORE_DUMP)
        what = "crashed and is dumping core";
    termination_explain("%s %d has %s, so the job ends", who, (int)failure->origin.rank, what);
}

/* Other launchers kill the job when a rank exits with a status, and a quitter or a core dump needs its time.
 * So only the origin reports the status, if it can and belongs to this job. */
static int exit_status_in_scope_of(const struct termination *termination)
{
    bool origin_still_runs =
        !termination_is_failure(termination->cause) || termination->cause == TERMINATION_CORE_DUMP;
    bool origin_is_of_this_world =
        !termination_is_by_launcher(termination->cause) && origin_rank(termination) != MPI_UNDEFINED;
    if (origin_still_runs && origin_is_of_this_world)
        return EXIT_SUCCESS;
    /* The status is final but for its reduction to 8 bits, which is that of an abort. */
    return termination_exit_status(TERMINATION_ABORT, termination->status);
}

void terminate_by_peer(const struct termination *termination, bool everyone, enum termination_source source)
{
    bool by_launcher = termination_is_by_launcher(termination->cause);
    bool is_beyond_reach = library_phase == PHASE_FINALIZED && !by_launcher;
    if (is_beyond_reach || !role_take(ROLE_TERMINATED)) {
        /* Only the launcher cuts a quit short (QUIT-13). */
        if (by_launcher && source == SOURCE_LAUNCHER)
            termination_exit_now(EXIT_FAILURE);
        return;
    }
    pmi_report_terminated(termination, everyone);
    /* mpiexec notifies its own ranks, but not those of another job. */
    bool spreads = source != SOURCE_LAUNCHER || (everyone && connected_worlds_exist());
    if (spreads && source != SOURCE_GOSSIP)
        service_announce(termination, NULL, 0);
    service_flush_gossip(spreads);
    if (!pmi_features()->gives_verdict && termination_is_failure(termination->cause))
        explain_failure(termination);
    termination_handler_run(termination_public_cause(termination->cause), origin_rank(termination),
                            termination->status);
    if (termination_needs_fence(termination->cause))
        pmi_abort_job(STATUS_SILENCE);
    termination_exit_now(exit_status_in_scope_of(termination));
}

void terminate_for_expulsion(enum termination_cause cause)
{
    static const char *const reasons[] = {
        [TERMINATION_SILENCE] = "it was declared failed while it was silent",
        [TERMINATION_NO_QUORUM] = "it is cut off from the majority of the job",
        [TERMINATION_BROKEN_CONNECTION] = "its connection to another rank broke"};
    if (!role_take_despite_claim(ROLE_TERMINATED))
        return;
    const char *detail =
        cause == TERMINATION_BROKEN_CONNECTION ? engine_first_connection_error(library_engine) : NULL;
    if (detail)
        termination_explain("ends, because %s (%s)", reasons[cause], detail);
    else
        termination_explain("ends, because %s", reasons[cause]);
    pmi_report_expelled();
    if (cause == TERMINATION_BROKEN_CONNECTION)
        service_flush_gossip(true);
    /* One that was fenced has been replaced, and what it saved now could spoil its successor's files. */
    if (cause == TERMINATION_NO_QUORUM)
        termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, STATUS_SILENCE);
    if (cause == TERMINATION_NO_QUORUM && settings.on_failure != ON_FAILURE_CONTINUE)
        pmi_abort_job(STATUS_SILENCE);
    termination_exit_now(STATUS_SILENCE);
}

void terminate_for_lost_launcher(void)
{
    /* If only the agent is gone, this rank is started again, and its handler could spoil the files of that.
     */
    if (role_take_despite_claim(ROLE_TERMINATED) && settings.on_failure != ON_FAILURE_RESTART)
        termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, EXIT_FAILURE);
    termination_exit_now(EXIT_FAILURE);
}
