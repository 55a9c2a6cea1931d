/* The warning that the job is about to be terminated, which MPIX_Termination_pending reports
 * (spec/preemption.md). It comes from mpiexec, from a signal to this process, or from an injected fault. */
#pragma once

#include "core/comm/comm.h"

/* Catches the signals of --warn-signal. Call once, when the settings have been loaded. */
void warning_catch_signals(void);

/* This process has been warned, and stays so. `signal` is 0 for a fault. Any thread may call this, and so may
 * a signal handler. */
void warning_set(int signal);
bool warning_is_set(void);

/* MPIX_Termination_pending. Call with the global lock held. */
int warning_is_pending(struct comm *comm, int *flag);
