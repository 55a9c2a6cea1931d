#include "core/lifecycle/ending.h"

#include "base/clock.h"
#include "base/fatal.h"
#include "base/journal.h"
#include "base/settings.h"
#include "core/comm/world.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/engine.h"
#include "core/lifecycle/foreign.h"
#include "core/lifecycle/last_words.h"
#include "core/lifecycle/scope.h"
#include "core/runtime/gate.h"
#include "core/runtime/home.h"
#include "core/runtime/phase.h"
#include "core/runtime/problem.h"
#include "ft/service.h"
#include "ft/tasks.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define SEIZE_PATIENCE (50 * MILLISECOND)
enum { STATUS_SILENCE = 125 };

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

void ending_arm(void)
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
    gate_suspend();
    for (;;)
        pause();
}

static int exit_code(int status)
{
    return status && !(status & 255) ? 1 : status & 255;
}

bool ending_is_quitting(void)
{
    return role == ROLE_QUITTER;
}

bool ending_is_far(void)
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
    last_words_flush();
    if (is_armed())
        journal_leave();
    _exit(status);
}

static _Noreturn void leave_by_exit(int status)
{
    if (is_exiting) {
        fflush(NULL);
        ending_finish_exit();
        vanish(exit_code(status));
    }
    is_exiting = true;
    gate_suspend();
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
    bool everyone = comm == comm_world, seized = gate_seize(SEIZE_PATIENCE);
    if (seized)
        gate_enter("MPIX_Quit");
    /* Those who go on stop listening when they hear of the quit. */
    if (seized && !everyone)
        engine_flush();
    probe_event((struct event){.kind = EVENT_QUIT, .value = status});
    scope_announce(everyone ? NULL : comm, ENDING_BY_QUIT, status);
    if (home.link < 0)
        task_schedule(&watchdog, clock_now() + settings.quit_grace);
    if (!seized) {
        gate_seize(NEVER);
        gate_enter("MPIX_Quit");
    }
    if (!seized && !everyone)
        engine_flush();
    engine_leave();
    probe_point(POINT_MID_QUIT);
}

int ending_quit(MPI_Comm handle, int status)
{
    if (!is_quitter && (library_phase != PHASE_ACTIVE || !is_armed()))
        leave_by_exit(status);
    struct comm *comm = object_from_handle(handle, OBJECT_COMM);
    if (!comm && !is_quitter && handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF)
        return problem(MPI_ERR_COMM, "comm is %s",
                       handle == MPI_COMM_NULL ? "MPI_COMM_NULL" : "not a communicator");
    if (!is_quitter) {
        if (!claim(ROLE_QUITTER))
            park();
        is_quitter = true;
        quit_status = status;
        announce_quit(comm || handle == MPI_COMM_WORLD ? comm : scope_of_self(), status);
    }
    gate_enter("MPIX_Quit");
    int error = comm_run_self_callbacks();
    if (error)
        dprintf(STDERR_FILENO, "exeunt: MPIX_Quit: %s\n", problem_take(error));
    leave_by_exit(quit_status);
}

void ending_finish_exit(void)
{
    if (!is_armed())
        return;
    if (role == ROLE_QUITTER && is_quitter)
        service_hand_on(true);
    else if (role != ROLE_NONE)
        park();
}

/* `comm` is NULL for everyone. */
static _Noreturn void abort_scope(struct comm *comm, enum ending_reason reason, int status)
{
    if (!is_armed())
        vanish(exit_code(status));
    if (!claim(ROLE_ABORTER) && !is_quitter)
        park();
    last_words_flush();
    probe_event((struct event){.kind = EVENT_ABORT, .value = status});
    scope_announce(settings.on_failure == ON_FAILURE_CONTINUE ? comm : NULL, reason, status);
    service_hand_on(true);
    vanish(exit_code(status));
}

int ending_abort(MPI_Comm handle, int status)
{
    if (home.link < 0)
        say("MPI_Abort was called with status %d", status);
    abort_scope(handle == MPI_COMM_WORLD ? NULL : object_from_handle(handle, OBJECT_COMM), ENDING_BY_ABORT,
                status);
}

static void abort_for_error(struct object *object, const char *message, UNUSED int code)
{
    say("%s", message);
    abort_scope(is_armed() ? scope_of_object(object) : NULL, ENDING_BY_ERROR, EXIT_FAILURE);
}

static void end_all_for_error(const char *message, UNUSED int code)
{
    say("%s", message);
    abort_scope(NULL, ENDING_BY_ERROR, EXIT_FAILURE);
}

static void report_fatal(const char *text)
{
    say("%s", text);
    last_words_flush();
}

__attribute__((constructor)) static void set_hooks(void)
{
    fatal_report_hook = report_fatal;
    errhandler_hooks = (struct errhandler_hooks){end_all_for_error, abort_for_error, ending_is_quitting};
}

int ending_set_handler(MPIX_Termination_function *handler, void *state)
{
    last_words_set_handler(handler, state);
    return MPI_SUCCESS;
}

static int origin_rank(const struct ending_news *news)
{
    return news->origin.world == home.welcome.self.world ? (int)news->origin.rank : MPI_UNDEFINED;
}

void ending_suffer(const struct ending_news *news, enum hearsay hearsay)
{
    static const int causes[] = {MPIX_CAUSE_QUIT,    MPIX_CAUSE_ABORT,   MPIX_CAUSE_ABORT,
                                 MPIX_CAUSE_FAILURE, MPIX_CAUSE_FAILURE, MPIX_CAUSE_RUNTIME,
                                 MPIX_CAUSE_FAILURE};
    bool by_launcher = news->cause == ENDING_BY_LAUNCHER,
         by_failure = causes[news->cause] == MPIX_CAUSE_FAILURE;
    if ((library_phase == PHASE_FINALIZED && !by_launcher) || !claim(ROLE_ENDED)) {
        if (by_launcher && hearsay == HEARD_FROM_MPIEXEC)
            vanish(EXIT_FAILURE);
        return;
    }
    home_tell((struct link_message){LINK_ENDED, scope_cause(news->cause), news->status, news->origin}, "",
              news->everyone ? 1 : 0);
    /* mpiexec tells its own ranks, but not those of another job. */
    bool spreads = hearsay != HEARD_FROM_MPIEXEC || (news->everyone && dynamic_is_connected());
    if (spreads && hearsay != HEARD_BY_GOSSIP)
        service_announce(news, NULL, 0);
    service_hand_on(spreads);
    bool origin_is_dumping = news->cause == ENDING_BY_CORE_DUMP;
    if (home.link < 0 && by_failure && home.welcome.self.rank == (origin_rank(news) == 0))
        say("%s %d has %s, so the job ends", origin_rank(news) < 0 ? "another world's rank" : "rank",
            (int)news->origin.rank,
            news->cause == ENDING_BY_SILENCE ? "gone silent"
            : origin_is_dumping              ? "crashed and is dumping core"
                                             : "failed");
    last_words_speak(causes[news->cause], origin_rank(news), news->status);
    if (home.starter == STARTED_BY_PMIX && news->cause == ENDING_BY_SILENCE)
        foreign_abort(STATUS_SILENCE);
    /* Other launchers kill the job when a rank exits with a status, and a quitter or a core dump needs its
     * time. So only the origin reports the status, if it can and belongs to this job. */
    bool origin_reports = (!by_failure || origin_is_dumping) && !by_launcher && origin_rank(news) >= 0;
    vanish(origin_reports ? 0 : exit_code(news->status));
}

void ending_for_expulsion(enum expulsion why)
{
    static const char *const reasons[] = {[EXPELLED_FENCED] = "it was declared failed while it was silent",
                                          [EXPELLED_OUTVOTED] = "it is cut off from the majority of the job",
                                          [EXPELLED_BROKEN] = "its connection to another rank broke"};
    if (!claim(ROLE_ENDED))
        return;
    const char *detail = why == EXPELLED_BROKEN ? engine_connection_problem() : NULL;
    if (detail)
        say("ends, because %s (%s)", reasons[why], detail);
    else
        say("ends, because %s", reasons[why]);
    home_tell((struct link_message){.type = LINK_EXPELLED}, NULL, 0);
    if (why == EXPELLED_BROKEN)
        service_hand_on(true);
    /* One that was fenced has been replaced, and what it saved now could spoil its successor's files. */
    if (why == EXPELLED_OUTVOTED)
        last_words_speak(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, STATUS_SILENCE);
    if (why == EXPELLED_OUTVOTED && home.starter == STARTED_BY_PMIX &&
        settings.on_failure == ON_FAILURE_ABORT)
        foreign_abort(STATUS_SILENCE);
    vanish(STATUS_SILENCE);
}

void ending_for_lost_launcher(void)
{
    if (claim(ROLE_ENDED))
        last_words_speak(MPIX_CAUSE_RUNTIME, MPI_UNDEFINED, EXIT_FAILURE);
    vanish(EXIT_FAILURE);
}
