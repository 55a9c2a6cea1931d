#include "core/termination/termination.h"

#include "base/cleanup_journal.h"
#include "base/clock.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/comm/world.h"
#include "core/dynamic/connected_worlds.h"
#include "core/engine/engine.h"
#include "core/engine/flush_before_exit.h"
#include "core/engine/library_engine.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/termination/scope.h"
#include "core/termination/sibling_faults.h"
#include "core/termination/termination_handler.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* A quit is announced after this long even if another thread has not left MPI yet. */
#define STOP_THREADS_TIMEOUT (50 * MILLISECOND)

enum role { ROLE_NONE, ROLE_WINNER, ROLE_QUITTER, ROLE_ABORTER, ROLE_TERMINATED };

static _Atomic enum role role;
static _Atomic pid_t enabled_pid;
static int quit_status;
static THREAD_LOCAL bool is_winner, is_quitter, is_exiting;
static _Atomic bool exit_is_taken; /* by the main thread, or by MPIX_Quit_from_signal for its thread */

/* glibc runs a thread's destructors first in exit, before any handler of the application. */
int __cxa_thread_atexit_impl(void (*run)(void *), void *argument, void *library); // NOLINT(*reserved*,cert-*)

static void on_exit_called(UNUSED void *argument)
{
    is_exiting = true;
    /* Any other thread also comes here when it merely ends, and an exit handler may be joining it. */
    if (is_quitter || gettid() != enabled_pid)
        return;
    /* The program returns from main while another thread quits. Two threads in exit would share out the
     * handlers, and the first to run out of them would end the process in the middle of the other's. */
    if (atomic_exchange(&exit_is_taken, true) || role == ROLE_QUITTER)
        global_lock_park();
}

void termination_enable(void)
{
    enabled_pid = getpid();
    __cxa_thread_atexit_impl(on_exit_called, NULL, &quit_status);
}

/* False before MPI_Init, and in the child of a fork, which must not act for its parent. */
static bool is_enabled(void)
{
    return enabled_pid == getpid();
}

static bool take_role(enum role wanted)
{
    enum role none = ROLE_NONE;
    return atomic_compare_exchange_strong(&role, &none, wanted);
}

/* For what even the winner of a claim may do or suffer. */
static bool take_role_despite_claim(enum role wanted)
{
    enum role winner = ROLE_WINNER;
    return take_role(wanted) || atomic_compare_exchange_strong(&role, &winner, wanted);
}

bool termination_become_winner(void)
{
    is_winner = take_role(ROLE_WINNER);
    return is_winner;
}

bool termination_is_winner(void)
{
    return role == ROLE_WINNER;
}

bool termination_is_quitting(void)
{
    return role == ROLE_QUITTER;
}

bool termination_has_not_begun(void)
{
    enum role now = role;
    return now == ROLE_NONE || now == ROLE_WINNER;
}

bool termination_begin_for_signal(void)
{
    return take_role_despite_claim(ROLE_TERMINATED);
}

static PRINTF_LIKE(1) void explain(const char *format, ...)
{
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (is_enabled())
        pmi_explain(text);
    else
        pmi_print(text);
}

static _Noreturn void exit_now(int status)
{
    termination_flush_output();
    if (is_enabled())
        journal_leave();
    _exit(status);
}

static _Noreturn void leave_by_exit(int quit_code)
{
    int status = termination_exit_status(TERMINATION_QUIT, quit_code);
    /* A quit from an exit handler must not call exit again (QUIT-11). */
    if (is_exiting) {
        fflush(NULL);
        termination_finish_exit();
        exit_now(status);
    }
    is_exiting = true;
    global_lock_suspend();
    exit(status);
}

static void on_quit_timeout(UNUSED struct task *task)
{
    explain("MPIX_Quit has not finished within its grace");
    raise(SIGKILL);
}

static void announce_quit(struct comm *comm, int status)
{
    static struct task watchdog = {.run = on_quit_timeout};
    bool everyone = comm == comm_world;
    bool others_stopped = global_lock_stop_others(STOP_THREADS_TIMEOUT);
    if (others_stopped)
        global_lock_acquire("MPIX_Quit");
    /* Processes outside the scope stop reading from this one when they learn of the quit (QUIT-19). */
    if (others_stopped && !everyone)
        flush_to_peers(library_engine, settings.quit_grace);
    trace_event((struct event){.kind = EVENT_QUIT, .value = status});
    scope_announce(everyone ? NULL : comm, TERMINATION_QUIT, status);
    if (!pmi_features()->enforces_quit_grace)
        task_schedule(&watchdog, clock_now() + settings.quit_grace);
    if (!others_stopped) {
        global_lock_stop_others(NEVER);
        global_lock_acquire("MPIX_Quit");
    }
    if (!others_stopped && !everyone)
        flush_to_peers(library_engine, settings.quit_grace);
    engine_fence_all_peers(library_engine);
    trace_point(POINT_MID_QUIT);
}

/* The predefined handles are valid also in a process that has only sessions, and so has no such objects. */
static int check_scope(MPI_Comm handle)
{
    if (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF || object_from_handle(handle, OBJECT_COMM))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_COMM, "comm is %s",
                        handle == MPI_COMM_NULL ? "MPI_COMM_NULL" : "not a communicator");
}

/* For the thread that carries out the quit, once this process has the role. */
static void begin_quit(MPI_Comm handle, int status)
{
    is_quitter = true;
    quit_status = status;
    sibling_faults_contain();
    struct comm *comm = object_from_handle(handle, OBJECT_COMM);
    if (!comm && handle == MPI_COMM_SELF)
        comm = scope_of_self();
    announce_quit(comm, status);
}

static _Noreturn void run_exit_handlers(void)
{
    global_lock_acquire("MPIX_Quit");
    int error = comm_run_self_callbacks();
    if (error)
        dprintf(STDERR_FILENO, "exeunt: MPIX_Quit: %s\n", error_detail_take(error));
    leave_by_exit(quit_status);
}

int termination_quit(MPI_Comm handle, int status)
{
    if (is_quitter)
        run_exit_handlers();
    if (library_phase != PHASE_ACTIVE || !is_enabled())
        leave_by_exit(status);
    int error = check_scope(handle);
    if (error)
        return error;
    bool may_quit = is_winner ? take_role_despite_claim(ROLE_QUITTER) : take_role(ROLE_QUITTER);
    if (!may_quit)
        global_lock_park();
    begin_quit(handle, status);
    run_exit_handlers();
}

/* Parallel HDF5 closes its files in an exit handler. If a collective call fails there it goes on, spoils what
 * had been flushed, and crashes (QUIT-34). */
static void abandon_exit_handler_if_asked(const char *function)
{
    if (!is_quitter || settings.quit_handlers != QUIT_HANDLERS_ABANDON)
        return;
    dprintf(STDERR_FILENO,
            "exeunt: MPIX_Quit: an exit handler is abandoned in %s, which needs a terminated process\n",
            function);
    if (!is_exiting)
        run_exit_handlers();
    /* C leaves a second call of exit undefined, but glibc's goes on with the handlers that have not begun. */
    global_lock_suspend();
    exit(termination_exit_status(TERMINATION_QUIT, quit_status));
}

int termination_quit_all(int status)
{
    return termination_quit(MPI_COMM_WORLD, status);
}

void termination_finish_exit(void)
{
    if (!is_enabled())
        return;
    if (role == ROLE_QUITTER && is_quitter)
        service_flush_gossip(true);
    else if (!termination_has_not_begun())
        global_lock_park();
}

/* `comm` is NULL for everyone. */
static _Noreturn void abort_scope(struct comm *comm, enum termination_cause cause, int status)
{
    int exit_status = termination_exit_status(cause, status);
    if (!is_enabled())
        exit_now(exit_status);
    if (!take_role_despite_claim(ROLE_ABORTER) && !is_quitter)
        global_lock_park();
    termination_flush_output();
    trace_event((struct event){.kind = EVENT_ABORT, .value = status});
    scope_announce(settings.on_failure == ON_FAILURE_CONTINUE ? comm : NULL, cause, status);
    service_flush_gossip(true);
    exit_now(exit_status);
}

int termination_abort(MPI_Comm handle, int status)
{
    if (!pmi_features()->gives_verdict)
        explain("MPI_Abort was called with status %d", status);
    abort_scope(handle == MPI_COMM_WORLD ? NULL : object_from_handle(handle, OBJECT_COMM), TERMINATION_ABORT,
                status);
}

/* The arguments of MPIX_Quit_from_signal. The handle is MPI_COMM_NULL if MPI had been finalized. */
static MPI_Comm signal_quit_handle;
static int signal_quit_status;

static void *run_quit_thread(UNUSED void *argument)
{
    sibling_faults_unblock();
    if (signal_quit_handle == MPI_COMM_NULL)
        exit(termination_exit_status(TERMINATION_QUIT, signal_quit_status));
    begin_quit(signal_quit_handle, signal_quit_status);
    run_exit_handlers();
}

/* Not on the service thread itself, which must go on answering heartbeats and spreading the news. */
static void start_quit_thread(UNUSED struct task *task)
{
    int error = thread_start_for_application("exeunt-quit", run_quit_thread, NULL);
    if (!error)
        return;
    explain("MPIX_Quit_from_signal: cannot start a thread: %s", thread_explain(error).text);
    exit_now(EXIT_FAILURE);
}

int termination_quit_from_signal(MPI_Comm handle, int status)
{
    static struct task start = {.run = start_quit_thread};
    /* There is no thread to hand it to, and exit is not async-signal-safe. */
    if (!is_enabled())
        _exit(termination_exit_status(TERMINATION_QUIT, status));
    bool is_active = library_phase == PHASE_ACTIVE;
    int error = is_active ? check_scope(handle) : MPI_SUCCESS;
    if (error)
        return error;
    /* The role is taken here and not by the new thread, because the signal often ends the program's main
     * loop, which would then finalize and exit before that thread runs. */
    bool is_first =
        is_active ? !exit_is_taken && take_role(ROLE_QUITTER) : !atomic_exchange(&exit_is_taken, true);
    if (!is_first)
        return MPI_SUCCESS;
    signal_quit_handle = is_active ? handle : MPI_COMM_NULL;
    signal_quit_status = status;
    task_schedule_from_signal(&start);
    return MPI_SUCCESS;
}

static void abort_for_error(struct object *object, const char *message, UNUSED int code)
{
    explain("%s", message);
    abort_scope(is_enabled() ? scope_of_object(object) : NULL, TERMINATION_FATAL_ERROR, EXIT_FAILURE);
}

static void abort_all_for_error(const char *message, UNUSED int code)
{
    explain("%s", message);
    abort_scope(NULL, TERMINATION_FATAL_ERROR, EXIT_FAILURE);
}

void termination_report_fatal(const char *text)
{
    explain("%s", text);
    termination_flush_output();
}

void termination_register_error_handlers(void)
{
    errhandler_hooks = (struct errhandler_hooks){abort_all_for_error, abort_for_error,
                                                 termination_is_quitting, abandon_exit_handler_if_asked};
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
    explain("%s %d has %s, so the job ends", who, (int)failure->origin.rank, what);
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
    if (is_beyond_reach || !take_role(ROLE_TERMINATED)) {
        /* Only the launcher cuts a quit short (QUIT-13). */
        if (by_launcher && source == SOURCE_LAUNCHER)
            exit_now(EXIT_FAILURE);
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
    exit_now(exit_status_in_scope_of(termination));
}

void terminate_for_expulsion(enum termination_cause cause)
{
    static const char *const reasons[] = {
        [TERMINATION_SILENCE] = "it was declared failed while it was silent",
        [TERMINATION_NO_QUORUM] = "it is cut off from the majority of the job",
        [TERMINATION_BROKEN_CONNECTION] = "its connection to another rank broke"};
    if (!take_role_despite_claim(ROLE_TERMINATED))
        return;
    const char *detail =
        cause == TERMINATION_BROKEN_CONNECTION ? engine_first_connection_error(library_engine) : NULL;
    if (detail)
        explain("ends, because %s (%s)", reasons[cause], detail);
    else
        explain("ends, because %s", reasons[cause]);
    pmi_report_expelled();
    if (cause == TERMINATION_BROKEN_CONNECTION)
        service_flush_gossip(true);
    /* One that was fenced has been replaced, and what it saved now could spoil its successor's files. */
    if (cause == TERMINATION_NO_QUORUM)
        termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, STATUS_SILENCE);
    if (cause == TERMINATION_NO_QUORUM && settings.on_failure == ON_FAILURE_ABORT)
        pmi_abort_job(STATUS_SILENCE);
    exit_now(STATUS_SILENCE);
}

void terminate_for_lost_launcher(void)
{
    if (take_role_despite_claim(ROLE_TERMINATED))
        termination_handler_run(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, EXIT_FAILURE);
    exit_now(EXIT_FAILURE);
}
