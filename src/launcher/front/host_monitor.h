/* Settles silence. Ranks only accuse; the side of a partition that goes on is the one whose accusations get
 * here and whose hosts still answer. */
#pragma once

#include "launcher/front/job.h"

void host_monitor_start(void (*lose)(struct host *host, const char *why));
void host_monitor_hear_accusation(const struct rank *accuser, struct process_id accused);
void host_monitor_hear_probed(struct host *host, const struct wire_message *message);
