/* Takes the news from the control plane and from mpiexec, on the service thread, and acts on it: by ending
 * the process, or by a work item for the engine. */
#pragma once

#include "core/engine/process.h"

/* Starts the service thread. Returns an MPI error code. */
int ft_events_start(const struct member *members);
void ft_events_channel_lost(struct process *process);
/* Set, with the global lock held, when the wait in MPI_Finalize is over. */
extern bool ft_events_finalized;
