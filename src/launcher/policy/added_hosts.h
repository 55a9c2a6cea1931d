/* Hosts that a spawn names and the job does not have. Each gets an agent, and the spawn waits for those. The
 * job goes on if one cannot be started. */
#pragma once

#include "launcher/policy/job.h"

/* Starts the agents that the plan needs, and takes the spares that it names into use. Returns NULL, or why
 * the plan cannot run, which the caller frees. */
char *added_hosts_start(struct job *job, const struct launch_plan *plan);
/* Whether the plan names a host whose agent is still starting. */
bool added_hosts_are_starting(const struct job *job, const struct launch_plan *plan);
/* NULL, or why a host that the plan names could not be added. The caller frees it. */
char *added_hosts_find_failure(const struct job *job, const struct launch_plan *plan);

/* An AGENT_READY of any host. */
void added_hosts_on_ready(struct job *job, struct host *host);
/* For any host, before it is dropped. */
void added_hosts_on_lost(struct host *host, const char *why);
