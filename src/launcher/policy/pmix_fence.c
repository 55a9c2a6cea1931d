#include "launcher/policy/pmix_fence.h"

static void complete(struct job *job, struct world *world, bool succeeded)
{
    struct agent_message message = {
        .type = AGENT_PMIX_FENCE_DONE, .number = succeeded, .rank.world = world->id};
    job_send_to_all_hosts(job, message, world->pmix_fence_data.data, world->pmix_fence_data.length);
    byte_buffer_clear(&world->pmix_fence_data);
    world->pmix_fence_host_count = 0;
}

void pmix_fence_on_entered(struct job *job, uint64_t world_id, const char *data, size_t bytes)
{
    struct world *world = job_find_world(job, world_id);
    if (!world)
        return;
    byte_buffer_append(&world->pmix_fence_data, data, bytes);
    world->pmix_fence_host_count++;
    if (world->live_count < world->size)
        complete(job, world, false);
    else if (world->pmix_fence_host_count == world->used_host_count)
        complete(job, world, true);
}

void pmix_fence_on_rank_gone(struct job *job, struct world *world)
{
    if (world->pmix_fence_host_count)
        complete(job, world, false);
}
