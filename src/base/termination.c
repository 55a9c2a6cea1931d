#include "base/termination.h"

#include <assert.h>
#include <mpix_quit.h>
#include <signal.h>
#include <stdlib.h>

/* The switches have no default, so the compiler names each one that lacks a new cause. */

enum process_state termination_state(enum termination_cause cause)
{
    switch (cause) {
    case TERMINATION_NONE:
        return PROCESS_LIVE;
    case TERMINATION_FINALIZED:
        return PROCESS_FINALIZED;
    case TERMINATION_QUIT:
    case TERMINATION_ABORT:
    case TERMINATION_FATAL_ERROR:
    case TERMINATION_IN_SCOPE:
    case TERMINATION_JOB_TIMEOUT:
    case TERMINATION_LAUNCHER_SIGNAL:
    case TERMINATION_LAUNCHER_LOST:
        return PROCESS_LEFT;
    case TERMINATION_SIGNAL:
    case TERMINATION_CORE_DUMP:
    case TERMINATION_EXIT:
    case TERMINATION_VANISHED:
    case TERMINATION_QUIT_TIMEOUT:
    case TERMINATION_START_FAILURE:
    case TERMINATION_SILENCE:
    case TERMINATION_HOST_LOST:
    case TERMINATION_NO_QUORUM:
    case TERMINATION_BROKEN_CONNECTION:
        return PROCESS_FAILED;
    case TERMINATION_CAUSE_COUNT:
        break;
    }
    assert(!"a cause from a peer is checked where it arrives");
    return PROCESS_FAILED;
}

bool termination_needs_fence(enum termination_cause cause)
{
    return cause == TERMINATION_SILENCE || cause == TERMINATION_HOST_LOST || cause == TERMINATION_NO_QUORUM ||
           cause == TERMINATION_BROKEN_CONNECTION;
}

bool termination_is_failure(enum termination_cause cause)
{
    return termination_state(cause) == PROCESS_FAILED;
}

bool termination_is_by_launcher(enum termination_cause cause)
{
    return cause == TERMINATION_JOB_TIMEOUT || cause == TERMINATION_LAUNCHER_SIGNAL ||
           cause == TERMINATION_LAUNCHER_LOST;
}

int termination_error_class(enum termination_cause cause)
{
    switch (termination_state(cause)) {
    case PROCESS_FAILED:
        return MPIX_ERR_PROC_FAILED;
    case PROCESS_LEFT:
        return MPI_ERR_PROC_ABORTED;
    case PROCESS_LIVE:
    case PROCESS_FINALIZED:
        break;
    }
    return MPI_ERR_OTHER;
}

int termination_public_cause(enum termination_cause cause)
{
    if (cause == TERMINATION_QUIT)
        return MPIX_CAUSE_QUIT;
    if (termination_is_by_launcher(cause))
        return MPIX_CAUSE_RUNTIME;
    return termination_is_failure(cause) ? MPIX_CAUSE_FAILURE : MPIX_CAUSE_ABORT;
}

/* The kernel keeps 8 bits of a status, which must not turn 256 into a success (VERDICT-4). */
static int low_byte_keeping_failure(int status)
{
    int low_byte = status & 0xff;
    return status != 0 && low_byte == 0 ? EXIT_FAILURE : low_byte;
}

int termination_exit_status(enum termination_cause cause, int code)
{
    switch (cause) {
    case TERMINATION_NONE:
    case TERMINATION_IN_SCOPE:
    case TERMINATION_CAUSE_COUNT:
        break;
    case TERMINATION_FINALIZED:
    case TERMINATION_QUIT:
    case TERMINATION_ABORT:
    case TERMINATION_START_FAILURE:
        return low_byte_keeping_failure(code);
    case TERMINATION_EXIT:
        return code != 0 ? low_byte_keeping_failure(code) : EXIT_FAILURE;
    case TERMINATION_FATAL_ERROR:
    case TERMINATION_VANISHED:
    case TERMINATION_LAUNCHER_LOST:
        return EXIT_FAILURE;
    case TERMINATION_SIGNAL:
    case TERMINATION_LAUNCHER_SIGNAL:
        return STATUS_SIGNAL_BASE + code;
    case TERMINATION_CORE_DUMP: /* /proc does not always show the signal */
        return code != 0 ? STATUS_SIGNAL_BASE + code : EXIT_FAILURE;
    case TERMINATION_QUIT_TIMEOUT:
        return STATUS_SIGNAL_BASE + SIGKILL;
    case TERMINATION_SILENCE:
    case TERMINATION_HOST_LOST:
    case TERMINATION_NO_QUORUM:
    case TERMINATION_BROKEN_CONNECTION:
        return STATUS_SILENCE;
    case TERMINATION_JOB_TIMEOUT:
        return STATUS_TIMEOUT;
    }
    return EXIT_SUCCESS;
}
