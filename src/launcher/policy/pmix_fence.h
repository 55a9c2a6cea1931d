/* PMIx_Fence across hosts: gathers the data of each host that has ranks of the world, and sends it to all. */
#pragma once

#include "launcher/policy/job.h"

void pmix_fence_on_entered(struct job *job, uint64_t world_id, const char *data, size_t bytes);
/* Fails a pmix_fence that is under way, since it would wait for ever for a rank that is gone. */
void pmix_fence_on_rank_gone(struct job *job, struct world *world);
