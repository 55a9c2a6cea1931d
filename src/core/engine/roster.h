/* The engine's own view of the table of processes. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"

/* The others follow through hh.next. */
struct process *roster_first(void);
/* Sets its state and its ended_order. */
void roster_mark_ended(struct process *process, enum process_state state);
/* Tells the watchers that the process has ended. */
void roster_announce(struct process *process);
/* The state of processes that are first named from now on. */
void roster_set_newcomer_state(enum process_state state);
/* MPIX_ERR_PROC_FAILED if any process has failed, else MPI_ERR_PROC_ABORTED if any has left, else 0. */
int roster_loss(void);
