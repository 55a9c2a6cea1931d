/* Why a process has terminated, or must. This is the one type for that in the library, on the wire and in
 * mpiexec; the process's state, the error class of an operation that needs it and the exit status are
 * functions of it. Plain values, which any thread may use. */
#pragma once

#include "base/process_id.h"

#include <stdbool.h>
#include <stdint.h>

enum termination_cause {
    TERMINATION_NONE, /* it is live */
    TERMINATION_FINALIZED,

    /* It has left. */
    TERMINATION_QUIT,
    TERMINATION_ABORT,
    TERMINATION_FATAL_ERROR, /* an error handler has aborted it */
    TERMINATION_IN_SCOPE,    /* of another process's termination, or of the launcher's */

    /* It has failed, and runs no more. */
    TERMINATION_SIGNAL,
    TERMINATION_CORE_DUMP,     /* by a signal, and the kernel is still writing its core file */
    TERMINATION_EXIT,          /* without MPI_Finalize */
    TERMINATION_VANISHED,      /* by a signal or an exit; only its parent knows which */
    TERMINATION_QUIT_TIMEOUT,  /* killed because its quit outlasted --quit-grace */
    TERMINATION_START_FAILURE, /* its program could not be started */

    /* It has been declared failed, and may still run. */
    TERMINATION_SILENCE,
    TERMINATION_HOST_LOST,
    TERMINATION_NO_QUORUM,         /* it is on the losing side of a partition */
    TERMINATION_BROKEN_CONNECTION, /* it is the end of a broken data connection that must fail */

    /* The launcher terminates the job, and no process is the origin. */
    TERMINATION_JOB_TIMEOUT,
    TERMINATION_LAUNCHER_SIGNAL,
    TERMINATION_LAUNCHER_LOST,

    TERMINATION_CAUSE_COUNT,
};

/* A termination as it is reported to others. It has no padding, so it can be sent as it is. */
struct termination {
    struct process_id origin; /* the process that had the cause; world 0 for the launcher */
    int32_t cause;            /* enum termination_cause */
    int32_t status; /* as passed to MPIX_Quit or MPI_Abort; for other causes, termination_exit_status */
};

/* The classes of spec/failures.md. */
enum process_state {
    PROCESS_LIVE,
    PROCESS_FAILED,
    PROCESS_LEFT, /* it quit, aborted, or was terminated by another */
    PROCESS_FINALIZED,
};

/* The exit statuses of spec/verdict.md. */
enum {
    STATUS_USAGE = 2,
    STATUS_TIMEOUT = 124,
    STATUS_SILENCE = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

enum process_state termination_state(enum termination_cause cause);

/* Whether the process may still run, so that nothing more may be accepted from it (FAIL-5). */
bool termination_needs_fence(enum termination_cause cause);

bool termination_is_failure(enum termination_cause cause);
bool termination_is_by_launcher(enum termination_cause cause);

/* The class of the error of an operation that needs a process which has terminated for this cause. */
int termination_error_class(enum termination_cause cause);

/* What the termination handlers of the processes in its scope are passed: one of MPIX_CAUSE_*. */
int termination_public_cause(enum termination_cause cause);

/* The status of a job that this termination decides. `code` is the status that was passed to MPIX_Quit,
 * MPI_Abort or exit, or the number of the signal. */
int termination_exit_status(enum termination_cause cause, int code);
