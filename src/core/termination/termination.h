/* The ways in which a process terminates with no exit handlers: it aborts, or is terminated by another. Any
 * thread may call these, with or without the global lock; one that comes second is parked. spec/failures.md
 * has the rules. */
#pragma once

#include "base/termination.h"

#include <mpi.h>

int termination_abort(MPI_Comm handle, int status);

enum termination_source {
    SOURCE_LAUNCHER,
    SOURCE_GOSSIP,
    SOURCE_FAILURE_POLICY, /* this process has learned of a failure under --on-failure abort */
};

/* For the service thread. Each returns only if this process is leaving by its own decision, or has finalized.
 */
void terminate_by_peer(const struct termination *termination, bool everyone, enum termination_source source);
void terminate_for_expulsion(enum termination_cause cause);
_Noreturn void terminate_for_lost_launcher(void);

/* For fatal_report_hook. */
void termination_report_fatal(const char *text);
/* Gives the fatal error handlers their effect. */
void termination_register_error_handlers(void);
