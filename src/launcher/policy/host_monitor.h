/* Pings the agents, and rules on silence. Ranks only accuse; the side of a partition that goes on is the one
 * whose accusations get here and whose hosts still answer. */
#pragma once

#include "launcher/policy/job.h"

void host_monitor_on_ping_timer(struct job *job);
void host_monitor_on_accusation(struct job *job, const struct rank *accuser, struct process_id accused);
void host_monitor_on_ping_ack(struct job *job, struct host *host, const struct agent_message *ack);
