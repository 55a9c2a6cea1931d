/* Places a new world on the hosts, and has their agents start it. */
#pragma once

#include "launcher/policy/job.h"

/* Returns NULL with the reason in `problem`, which the caller frees. */
struct world *world_launch(struct job *job, const struct launch_plan *plan, struct rank_mapping mapping,
                           char **problem);
