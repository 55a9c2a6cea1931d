/* Places a new world on the hosts, and has their agents start it. */
#pragma once

#include "launcher/policy/job.h"

/* Returns NULL with the reason in `problem`, which the caller frees. */
struct world *world_launch(struct job *job, const struct launch_plan *plan, struct rank_mapping mapping,
                           char **problem);
/* `placement` has the index of each rank's host, where the caller has counted it as used. */
struct world *world_launch_on(struct job *job, const struct launch_plan *plan, const uint32_t *placement);
