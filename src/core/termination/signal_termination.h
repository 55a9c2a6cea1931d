/* Runs the termination handler before SIGTERM or SIGINT ends the process (spec/preemption.md). The library
 * catches them only in a process that has a termination handler, and only where their action is the default.
 * Any thread may call these, in either order. */
#pragma once

#include <mpix_quit.h>

/* The service thread runs, and termination is enabled. */
void signal_termination_on_initialized(void);
/* MPIX_Termination_set_handler. */
int signal_termination_set_handler(MPIX_Termination_function *handler, void *state);
