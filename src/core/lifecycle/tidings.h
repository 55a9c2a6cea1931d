/* Takes the news from the control plane and from mpiexec, on the service thread, and acts on it: by ending
 * the process, or by an errand for the engine. */
#pragma once

#include "core/engine/process.h"

/* Starts the service thread. Returns an MPI error code. */
int tidings_start(const struct member *members);
void tidings_of_lost_channel(struct process *process);
/* Set, inside the gate, when the wait in MPI_Finalize is over. */
extern bool tidings_say_finalized;
