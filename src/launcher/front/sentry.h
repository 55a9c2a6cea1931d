/* Settles silence. Ranks only accuse; the side of a partition that goes on is the one whose accusations get
 * here and whose hosts still answer. */
#pragma once

#include "launcher/front/job.h"

void sentry_start(void (*lose)(struct host *host, const char *why));
void sentry_hear_accusation(const struct rank *accuser, struct process_id accused);
void sentry_hear_probed(struct host *host, const struct wire_message *message);
