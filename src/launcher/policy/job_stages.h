/* Takes the job through its stages, from the start of the agents to the verdict, and gives up on hosts. */
#pragma once

#include "launcher/policy/job.h"

/* Moves on as far as the hosts and ranks allow. Call it after each input. */
void job_stages_advance(struct job *job);
/* `why` follows the host's name in a line for the user. */
void job_stages_on_host_lost(struct job *job, struct host *host, const char *why);
void job_stages_on_setup_failed(struct job *job, const struct host *host, int status, const char *why);
void job_stages_on_launch_timeout(struct job *job);
/* Gives the verdict now, whatever is still running. */
void job_stages_stop_waiting(struct job *job);
