#include "core/termination/termination.h"

#include "base/cleanup_journal.h"
#include "base/clock.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "core/comm/world.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/engine.h"
#include "core/engine/flush.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "core/pmi/pmix_client.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/termination/scope.h"
#include "core/termination/termination_handler.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define SEIZE_TIMEOUT (50 * MILLISECOND)

enum role { ROLE_NONE, ROLE_QUITTER, ROLE_ABORTER, ROLE_ENDED };

static _Atomic enum role role;
static _Atomic pid_t armed_pid;
static int quit_status;
static THREAD_LOCAL bool is_quitter, is_exiting;

/* glibc runs a thread's destructors first in exit, before any handler of the application. */
int __cxa_thread_atexit_impl(void (*run)(void *), void *argument, void *library); // NOLINT(*reserved*,cert-*)

static void note_exit(UNUSED void *argument)
{
    is_exiting = true;
}

void termination_enable(void)
{
    armed_pid = getpid();
    __cxa_thread_atexit_impl(note_exit, NULL, &quit_status);
}

static bool is_armed(void)
{
    return armed_pid == getpid();
}

static bool claim(enum role wanted)
{
    enum role none = ROLE_NONE;
    return atomic_compare_exchange_strong(&role, &none, wanted);
}

static _Noreturn void park(void)
{
    global_lock_suspend();
    for (;;)
        pause();
}

static int exit_code(int status)
{
    return termination_exit_status(TERMINATION_QUIT, status);
}

bool termination_is_quitting(void)
{
    return role == ROLE_QUITTER;
}

bool termination_has_not_begun(void)
{
    return role == ROLE_NONE;
}

/* mpiexec has its own verdict. */
static PRINTF_LIKE(1) void say(const char *format, ...)
{
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (home.link >= 0 && is_armed()) {
        home_tell((struct link_message){.type = LINK_EXPLAIN}, text, strlen(text));
        return;
    }
    /* Not dprintf, which allocates: this may be the report that memory has run out. */
    char line[sizeof text + 64];
    int length = home.starter == STARTED_BY_PMIX
                     ? snprintf(line, sizeof line, "exeunt: rank %d: %s\n", (int)home.welcome.self.rank, text)
                     : snprintf(line, sizeof line, "exeunt: %s\n", text);
    UNUSED ssize_t written = write(STDERR_FILENO, line, (size_t)length);
}

static _Noreturn void vanish(int status)
{
    termination_flush_output();
    if (is_armed())
        journal_leave();
    _exit(status);
}

static _Noreturn void leave_by_exit(int status)
{
    if (is_exiting) {
        fflush(NULL);
        termination_finish_exit();
        vanish(exit_code(status));
    }
    is_exiting = true;
    global_lock_suspend();
    exit(exit_code(status));
}

static void overrun(UNUSED struct task *task)
{
    say("MPIX_Quit has not finished within its grace");
    raise(SIGKILL);
}

static void announce_quit(struct comm *comm, int status)
{
    static struct task watchdog = {.run = overrun};
    bool everyone = comm == comm_world, seized = global_lock_stop_others(SEIZE_TIMEOUT);
    if (seized)
        global_lock_acquire("MPIX_Quit");
    /* Those who go on stop listening when they hear of the quit. */
    if (seized && !everyone)
        flush_to_peers(library_engine, settings.quit_grace);
    trace_event((struct event){.kind = EVENT_QUIT, .value = status});
    scope_announce(everyone ? NULL : comm, TERMINATION_QUIT, status);
    if (home.link < 0)
        task_schedule(&watchdog, clock_now() + settings.quit_grace);
    if (!seized) {
        global_lock_stop_others(NEVER);
        global_lock_acquire("MPIX_Quit");
    }
    if (!seized && !everyone)
        flush_to_peers(library_engine, settings.quit_grace);
    engine_leave(library_engine);
    trace_point(POINT_MID_QUIT);
}

int termination_quit(MPI_Comm handle, int status)
{
    if (!is_quitter && (library_phase != PHASE_ACTIVE || !is_armed()))
        leave_by_exit(status);
    struct comm *comm = object_from_handle(handle, OBJECT_COMM);
    if (!comm && !is_quitter && handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF)
        return error_detail(MPI_ERR_COMM, "comm is %s",
                            handle == MPI_COMM_NULL ? "MPI_COMM_NULL" : "not a communicator");
    if (!is_quitter) {
        if (!claim(ROLE_QUITTER))
            park();
        is_quitter = true;
        quit_status = status;
        announce_quit(comm || handle == MPI_COMM_WORLD ? comm : scope_of_self(), status);
    }
    global_lock_acquire("MPIX_Quit");
    int error = comm_run_self_callbacks();
    if (error)
        dprintf(STDERR_FILENO, "exeunt: MPIX_Quit: %s\n", error_detail_take(error));
    leave_by_exit(quit_status);
}

void termination_finish_exit(void)
{
    if (!is_armed())
        return;
    if (role == ROLE_QUITTER && is_quitter)
        service_flush_gossip(true);
    else if (role != ROLE_NONE)
        park();
}

/* `comm` is NULL for everyone. */
static _Noreturn void abort_scope(struct comm *comm, enum termination_cause reason, int status)
{
    if (!is_armed())
        vanish(exit_code(status));
    if (!claim(ROLE_ABORTER) && !is_quitter)
        park();
    termination_flush_output();
    trace_event((struct event){.kind = EVENT_ABORT, .value = status});
    scope_announce(settings.on_failure == ON_FAILURE_CONTINUE ? comm : NULL, reason, status);
    service_flush_gossip(true);
    vanish(exit_code(status));
}

int termination_abort(MPI_Comm handle, int status)
{
    if (home.link < 0)
        say("MPI_Abort was called with status %d", status);
    abort_scope(handle == MPI_COMM_WORLD ? NULL : object_from_handle(handle, OBJECT_COMM), TERMINATION_ABORT,
                status);
}

static void abort_for_error(struct object *object, const char *message, UNUSED int code)
{
    say("%s", message);
    abort_scope(is_armed() ? scope_of_object(object) : NULL, TERMINATION_FATAL_ERROR, EXIT_FAILURE);
}

static void end_all_for_error(const char *message, UNUSED int code)
{
    say("%s", message);
    abort_scope(NULL, TERMINATION_FATAL_ERROR, EXIT_FAILURE);
}

void termination_report_fatal(const char *text)
{
    say("%s", text);
    termination_flush_output();
}

void termination_register_error_handlers(void)
{
    fatal_report_hook = termination_report_fatal;
    errhandler_hooks = (struct errhandler_hooks){end_all_for_error, abort_for_error, termination_is_quitting};
}

int termination_set_handler(MPIX_Termination_function *handler, void *state)
{
    termination_handler_set(handler, state);
    return MPI_SUCCESS;
}

static int origin_rank(const struct termination *news)
{
    return news->origin.world == home.welcome.self.world ? (int)news->origin.rank : MPI_UNDEFINED;
}

void terminate_by_peer(const struct termination *news, bool everyone, enum termination_source source)
{
    bool by_launcher = termination_is_by_launcher(news->cause);
    bool by_failure = termination_is_failure(news->cause);
    if ((library_phase == PHASE_FINALIZED && !by_launcher) || !claim(ROLE_ENDED)) {
        if (by_launcher && source == SOURCE_LAUNCHER)
            vanish(EXIT_FAILURE);
        return;
    }
    home_tell((struct link_message){LINK_ENDED, news->cause, news->status, news->origin}, "",
              everyone ? 1 : 0);
    /* mpiexec tells its own ranks, but not those of another job. */
    bool spreads = source != SOURCE_LAUNCHER || (everyone && dynamic_is_connected());
    if (spreads && source != SOURCE_GOSSIP)
        service_announce(news, NULL, 0);
    service_flush_gossip(spreads);
    bool origin_is_dumping = news->cause == TERMINATION_CORE_DUMP;
    if (home.link < 0 && by_failure && home.welcome.self.rank == (origin_rank(news) == 0))
        say("%s %d has %s, so the job ends", origin_rank(news) < 0 ? "another world's rank" : "rank",
            (int)news->origin.rank,
            termination_needs_fence(news->cause) ? "gone silent"
            : origin_is_dumping                  ? "crashed and is dumping core"
                                                 : "failed");
    termination_handler_run(termination_public_cause(news->cause), origin_rank(news), news->status);
    if (home.starter == STARTED_BY_PMIX && termination_needs_fence(news->cause))
        pmix_client_abort(STATUS_SILENCE);
    /* Other launchers kill the job when a rank exits with a status, and a quitter or a core dump needs its
     * time. So only the origin reports the status, if it can and belongs to this job. */
    bool origin_reports = (!by_failure || origin_is_dumping) && !by_launcher && origin_rank(news) >= 0;
    vanish(origin_reports ? 0 : exit_code(news->status));
}

void terminate_for_expulsion(enum termination_cause why)
{
    static const char *const reasons[] = {
        [TERMINATION_SILENCE] = "it was declared failed while it was silent",
        [TERMINATION_NO_QUORUM] = "it is cut off from the majority of the job",
        [TERMINATION_BROKEN_CONNECTION] = "its connection to another rank broke"};
    if (!claim(ROLE_ENDED))
        return;
    const char *detail =
        why == TERMINATION_BROKEN_CONNECTION ? engine_connection_problem(library_engine) : NULL;
    if (detail)
        say("ends, because %s (%s)", reasons[why], detail);
    else
        say("ends, because %s", reasons[why]);
    home_tell((struct link_message){.type = LINK_EXPELLED}, NULL, 0);
    if (why == TERMINATION_BROKEN_CONNECTION)
        service_flush_gossip(true);
    /* One that was fenced has been replaced, and what it saved now could spoil its successor's files. */
    if (why == TERMINATION_NO_QUORUM)
        termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, STATUS_SILENCE);
    if (why == TERMINATION_NO_QUORUM && home.starter == STARTED_BY_PMIX &&
        settings.on_failure == ON_FAILURE_ABORT)
        pmix_client_abort(STATUS_SILENCE);
    vanish(STATUS_SILENCE);
}

void terminate_for_lost_launcher(void)
{
    if (claim(ROLE_ENDED))
        termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, EXIT_FAILURE);
    vanish(EXIT_FAILURE);
}
