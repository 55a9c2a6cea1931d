/* Terminates the job for a cause outside it: the time limit, a signal to mpiexec, or output that has lost its
 * reader. The ranks get their grace and are then killed, and mpiexec does not wait for ever for that either.
 */
#pragma once

#include "launcher/policy/job.h"

void job_cancel_on_time_limit(struct job *job);
/* The same for another limit, which the line names. */
void job_cancel_on_limit(struct job *job, const char *line);
void job_cancel_on_signal(struct job *job, int signal);
void job_cancel_on_closed_output(struct job *job);
void job_cancel_on_step_timer(struct job *job);
/* The ranks are terminated at the second call, since they must first say where they are. */
void job_cancel_on_deadlock(struct job *job);
void job_cancel_on_deadlock_reported(struct job *job);
