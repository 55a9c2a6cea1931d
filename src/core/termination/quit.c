#include "core/termination/quit.h"

#include "base/clock.h"
#include "base/settings.h"
#include "base/termination.h"
#include "base/thread.h"
#include "core/comm/world.h"
#include "core/engine/engine.h"
#include "core/engine/flush_before_exit.h"
#include "core/engine/library_engine.h"
#include "core/io/background_collective.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/termination/role.h"
#include "core/termination/scope.h"
#include "core/termination/sibling_faults.h"
#include "core/termination/termination_exit.h"
#include "ft/service/event_loop.h"
#include "ft/service/service.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* A quit is announced after this long even if another thread has not left MPI yet. */
#define STOP_THREADS_TIMEOUT (50 * MILLISECOND)

static int quit_status;
static THREAD_LOCAL bool is_winner, is_quitter, is_exiting;
static _Atomic bool exit_is_taken; /* by the main thread, or by MPIX_Quit_from_signal for its thread */

/* glibc runs a thread's destructors first in exit, before any handler of the application. */
int __cxa_thread_atexit_impl(void (*run)(void *), void *argument, void *library); // NOLINT(*reserved*,cert-*)

static void on_exit_called(UNUSED void *argument)
{
    is_exiting = true;
    /* Any other thread also comes here when it merely ends, and an exit handler may be joining it. */
    if (is_quitter || !role_is_enabled() || thread_id() != getpid())
        return;
    /* The program returns from main while another thread quits. Two threads in exit would share out the
     * handlers, and the first to run out of them would end the process in the middle of the other's. */
    if (atomic_exchange(&exit_is_taken, true) || role_is_quitter())
        global_lock_park();
}

void quit_watch_exit(void)
{
    __cxa_thread_atexit_impl(on_exit_called, NULL, &quit_status);
}

bool quit_become_winner(void)
{
    is_winner = role_take(ROLE_WINNER);
    return is_winner;
}

bool quit_is_by_this_thread(void)
{
    return is_quitter;
}

static _Noreturn void leave_by_exit(int quit_code)
{
    int status = termination_exit_status(TERMINATION_QUIT, quit_code);
    /* A quit from an exit handler must not call exit again (QUIT-11). */
    if (is_exiting) {
        fflush(NULL);
        quit_finish_exit();
        termination_exit_now(status);
    }
    is_exiting = true;
    global_lock_suspend();
    exit(status);
}

static void on_quit_timeout(UNUSED struct task *task)
{
    termination_explain("MPIX_Quit has not finished within its grace");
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
    background_collective_finish_alone(); /* a handler may free the buffer of a nonblocking access */
    int error = comm_run_self_callbacks();
    if (error)
        dprintf(STDERR_FILENO, "exeunt: MPIX_Quit: %s\n", error_detail_take(error));
    leave_by_exit(quit_status);
}

int quit_comm(MPI_Comm handle, int status)
{
    if (is_quitter)
        run_exit_handlers();
    if (library_phase != PHASE_ACTIVE || !role_is_enabled())
        leave_by_exit(status);
    int error = check_scope(handle);
    if (error)
        return error;
    bool may_quit = is_winner ? role_take_despite_claim(ROLE_QUITTER) : role_take(ROLE_QUITTER);
    if (!may_quit)
        global_lock_park();
    begin_quit(handle, status);
    run_exit_handlers();
}

/* Parallel HDF5 closes its files in an exit handler. If a collective call fails there it goes on, spoils what
 * had been flushed, and crashes (QUIT-34). */
void quit_abandon_exit_handler_if_asked(const char *function)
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

int quit_all(int status)
{
    return quit_comm(MPI_COMM_WORLD, status);
}

void quit_finish_exit(void)
{
    if (!role_is_enabled())
        return;
    if (role_is_quitter() && is_quitter)
        service_flush_gossip(true);
    else if (!role_is_not_terminating())
        global_lock_park();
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
    termination_explain("MPIX_Quit_from_signal: cannot start a thread: %s", thread_explain(error).text);
    termination_exit_now(EXIT_FAILURE);
}

int quit_from_signal(MPI_Comm handle, int status)
{
    static struct task start = {.run = start_quit_thread};
    /* There is no thread to hand it to, and exit is not async-signal-safe. */
    if (!role_is_enabled())
        _exit(termination_exit_status(TERMINATION_QUIT, status));
    bool is_active = library_phase == PHASE_ACTIVE;
    int error = is_active ? check_scope(handle) : MPI_SUCCESS;
    if (error)
        return error;
    /* The role is taken here and not by the new thread, because the signal often ends the program's main
     * loop, which would then finalize and exit before that thread runs. */
    bool is_first =
        is_active ? !exit_is_taken && role_take(ROLE_QUITTER) : !atomic_exchange(&exit_is_taken, true);
    if (!is_first)
        return MPI_SUCCESS;
    signal_quit_handle = is_active ? handle : MPI_COMM_NULL;
    signal_quit_status = status;
    task_schedule_from_signal(&start);
    return MPI_SUCCESS;
}
