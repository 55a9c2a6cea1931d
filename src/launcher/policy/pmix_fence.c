#include "launcher/policy/pmix_fence.h"

static void complete(struct job *job, struct world *world, bool succeeded)
{
    struct agent_message message = {
        .type = AGENT_PMIX_FENCE_DONE, .number = succeeded, .rank.world = world->id};
    job_send_to_all_hosts(job, message, world->pmix_fence_data.data, world->pmix_fence_data.length);
    byte_buffer_clear(&world->pmix_fence_data);
    world->pmix_fence_host_count = 0;
}

static unsigned count_hosts(const struct job *job, const struct world *world)
{
    bool *is_counted = memory_zeroed(job->host_count, sizeof *is_counted);
    unsigned count = 0;
    for (uint32_t i = 0; i < world->size; i++) {
        uint32_t host = world->ranks[i].host->index;
        if (!is_counted[host])
            count++;
        is_counted[host] = true;
    }
    free(is_counted);
    return count;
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
    else if (world->pmix_fence_host_count == count_hosts(job, world))
        complete(job, world, true);
}

void pmix_fence_on_rank_gone(struct job *job, struct world *world)
{
    if (world->pmix_fence_host_count)
        complete(job, world, false);
}
