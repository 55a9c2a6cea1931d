/* The ways in which a process ends other than by MPI_Finalize. Each process decides once, atomically, whether
 * it quits, aborts or is ended by another; a thread that comes second is parked. Any thread may call these,
 * inside the gate or not. spec/quit.md has the rules. */
#pragma once

#include "ft/news.h"

#include <mpix_quit.h>

/* Each returns only an explained error. */
int ending_quit(MPI_Comm handle, int status);
int ending_abort(MPI_Comm handle, int status);
int ending_set_handler(MPIX_Termination_function *handler, void *state);

/* Call once, when the control plane has started. */
void ending_arm(void);
bool ending_is_quitting(void);
/* True while this process has no part in an ending. */
bool ending_is_far(void);
/* For the end of exit. */
void ending_finish_exit(void);

/* For the service thread. Returns only if this process is leaving by its own decision, or has finalized. */
enum hearsay { HEARD_FROM_MPIEXEC, HEARD_BY_GOSSIP, HEARD_OF_FAILURE };
void ending_suffer(const struct ending_news *news, enum hearsay hearsay);
void ending_for_expulsion(enum expulsion why);
_Noreturn void ending_for_lost_launcher(void);
