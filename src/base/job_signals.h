/* The signals that users and batch systems send to a job, and their names. Any thread may call these. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Whether mpiexec and its agents catch the signal for the ranks. These are all that terminate a process by
 * default, but for SIGKILL and those that report a fault of the process itself, and also SIGURG. */
bool job_signal_is_forwarded(int signal);

/* Whether mpiexec terminates the job for it, unless it is a warning signal. */
bool job_signal_terminates(int signal);

/* Reads a list such as "USR1,SIGTERM,12", which may be empty. False if an item is no forwarded signal. */
bool job_signals_parse(const char *text, sigset_t *signals);
