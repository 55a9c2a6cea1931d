/* Handles the events of the control plane and of the launcher, on the service thread: by terminating this
 * process, or by a work item for the engine. */
#pragma once

#include "core/engine/process.h"

/* Starts the service thread. Returns an MPI error code. */
int ft_events_start(void);
void ft_events_channel_lost(struct process *process);
void ft_events_channel_silent(struct process *process);
/* Set, with the global lock held, when the wait in MPI_Finalize is over. */
extern bool ft_events_finalized;
