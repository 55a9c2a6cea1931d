/* The worlds that MPIX_Comm_replace asks for. Each of their ranks runs the command of a rank that has
 * terminated, on that rank's host or where spare_hosts.h puts it. Otherwise they are spawned worlds
 * (spawn.h). */
#pragma once

#include "launcher/policy/job.h"

/* A LINK_REPLACE. */
void replacement_on_request(struct job *job, const struct rank *parent, int number, const char *payload,
                            size_t bytes);
/* A LINK_DISCARD. */
void replacement_on_discard(struct job *job, const struct rank *sender, uint64_t world_id);
