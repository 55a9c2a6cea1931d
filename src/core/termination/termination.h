/* The ways in which a process terminates other than by MPI_Finalize. Each process decides once, atomically,
 * whether it quits, aborts or is terminated by another; a thread that comes second is parked. Any thread may
 * call these, with or without the global lock. spec/quit.md has the rules. */
#pragma once

#include "base/termination.h"

#include <mpix_quit.h>

/* Their errors are explained. */
int termination_quit(MPI_Comm handle, int status);
int termination_quit_all(int status);
/* Async-signal-safe. It returns at once, and a new thread carries out the quit. */
int termination_quit_from_signal(MPI_Comm handle, int status);
int termination_abort(MPI_Comm handle, int status);

/* Decides that a signal terminates this process, which the caller then sees to. False if the process has
 * begun to terminate for another cause. Async-signal-safe. */
bool termination_begin_for_signal(void);

/* Call once, when the control plane has started. */
void termination_enable(void);
bool termination_is_quitting(void);
/* True while this process has no part in a termination, or has only won a claim. */
bool termination_has_not_begun(void);
/* For the thread whose MPIX_Quit_claim has won. From now on only that thread may quit, and no other process
 * terminates this one. False if the process has a part in a termination already. */
bool termination_become_winner(void);
/* Whether this process has won a claim, and has not quit yet. */
bool termination_is_winner(void);
/* For the end of exit. */
void termination_finish_exit(void);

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
