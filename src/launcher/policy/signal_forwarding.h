/* Decides what a signal to the job leads to: a warning, the signal for every rank, or the job's termination.
 * A batch system may send one signal to mpiexec, to any of its agents or to all of them, and it counts once.
 */
#pragma once

#include "launcher/policy/job.h"

void signal_forwarding_on_own_signal(struct job *job, int signal);
void signal_forwarding_on_step_signal(struct job *job, int signal);
void signal_forwarding_on_agent_signal(struct job *job, struct host *host, int signal);
/* A host that was still starting has missed a warning. */
void signal_forwarding_on_host_ready(struct job *job, const struct host *host);
