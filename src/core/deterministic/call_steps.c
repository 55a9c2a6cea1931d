#include "core/deterministic/call_steps.h"

#include "base/clock.h"
#include "base/deterministic/delay.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/notice.h"
#include "base/deterministic/steps.h"
#include "base/deterministic/turn.h"
#include "base/mpi_function_list.h"
#include "base/process_activity.h"
#include "base/resource_limit.h"
#include "core/deterministic/application_thread.h"
#include "core/error/errhandler.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#define CALL_TIME (1 * MICROSECOND)
#define WINDOW_CALL_PREFIX "MPI_Win_"
#define DEBUGGER_POLL_INTERVAL (20 * MILLISECOND)

static void (*next_hook)(enum call call, enum call_moment moment);
static int step_log = -1;

/* Threads call these side by side even in programs in which one alone communicates. */
static bool is_query(enum call call)
{
    switch (call) {
    case CALL_MPI_Wtime:
    case CALL_MPI_Wtick:
    case CALL_MPI_Comm_rank:
    case CALL_MPI_Comm_size:
    case CALL_MPI_Initialized:
    case CALL_MPI_Finalized:
    case CALL_MPI_Is_thread_main:
    case CALL_MPI_Query_thread:
        return true;
    default:
        return false;
    }
}

static void log_step(uint64_t step, enum call call)
{
    int64_t time = turn_now() - VIRTUAL_START_TIME;
    if (dprintf(step_log, "%" PRIu64 " %" PRId64 ".%06" PRId64 " %" PRIu32 " %" PRIu64 " %s\n", step,
                time / SECOND, time % SECOND / MICROSECOND, own_process->world_serial, own_process->id.rank,
                call_name(call)) < 0)
        notice_refuse("write the step log: %s", limit_explain(errno, LIMIT_FILE_SIZE, 0).text);
}

/* The virtual time stands still meanwhile, and for as long as the debugger holds the rank. */
static void wait_for_debugger(uint64_t step, enum call call)
{
    shared_state->is_held = true;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    notice_post("%s is held before step %" PRIu64 ", %s, until a debugger attaches: gdb -p %d",
                notice_name_of(own_process).text, step, call_name(call), (int)getpid());
    turn_let_launcher_run();
    while (!process_is_debugged())
        libc_real_sleep(DEBUGGER_POLL_INTERVAL);
}

static void take_step(enum call call)
{
    int error = errno;
    int64_t delay = delay_choose(DELAY_CALL, NULL);
    if (delay)
        turn_sleep(delay);
    turn_spend(CALL_TIME);
    uint64_t step = steps_note_call(call_name(call));
    if (strncmp(call_name(call), WINDOW_CALL_PREFIX, strlen(WINDOW_CALL_PREFIX)) == 0)
        application_thread_watch_for_spins();
    if (step_log >= 0)
        log_step(step, call);
    if (step == shared_state->hold_step)
        wait_for_debugger(step, call);
    errno = error;
}

static void on_call(enum call call, enum call_moment moment)
{
    bool is_step = own_process && (application_thread_takes_turns() || !is_query(call));
    if (is_step && moment == CALL_BEFORE) {
        application_thread_enter();
        take_step(call);
    }
    if (next_hook)
        next_hook(call, moment);
    if (is_step && moment == CALL_AFTER)
        application_thread_leave();
}

/* The handler runs as the application's own code, since it may never come back into the call. */
static void invoke_error_handler(errhandler_invoker *invoke, errhandler_function *function, void *handle,
                                 int *code)
{
    bool is_in_step = application_thread_has_entered();
    if (is_in_step)
        application_thread_leave();
    invoke(function, handle, code);
    if (is_in_step)
        application_thread_enter();
}

int call_steps_start(void)
{
    if (shared_state->step_log_path[0]) {
        step_log = open(shared_state->step_log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
        if (step_log < 0)
            return error_detail(MPI_ERR_OTHER, "cannot open the step log: %s",
                                limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    }
    next_hook = trace_call_hook;
    trace_call_hook = on_call;
    errhandler_invoke_hook = invoke_error_handler;
    return MPI_SUCCESS;
}
