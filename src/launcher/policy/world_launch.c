#include "launcher/policy/world_launch.h"

/* Virtual hosts share this machine's processors, so an agent must know of their ranks to bind its own. */
static void order_launches(struct job *job, const struct world *world)
{
    uint32_t local_size = 0, local_base = 0;
    for (const struct host *host = job->hosts; host < job->hosts + job->host_count; host++)
        if (!host->entry->is_remote)
            local_size += host->entry->used;
    for (const struct host *host = job->hosts; host < job->hosts + job->host_count; host++) {
        uint32_t used = host->entry->used, new_count = 0;
        for (const struct rank *rank = world_first_on_host(world, host); rank; rank = rank->next_on_host)
            new_count++;
        struct machine_share share = {.size = used, .base = used - new_count};
        if (!host->entry->is_remote) {
            share.size = local_size;
            share.base += local_base;
            local_base += used;
        }
        struct agent_message message = {.type = AGENT_LAUNCH, .rank.world = world->id};
        if (new_count)
            job_send_to_host(job, host, message, &share, sizeof share);
    }
}

static void send_to_agents(struct job *job, const struct world *world, const struct launch_plan *plan,
                           const uint32_t *placement)
{
    struct world_setup setup = {.size = world->size,
                                .universe_size = job->setup.universe_size,
                                .is_first = world->number == 0,
                                .had_checkpoint = job->restart.has_checkpoint,
                                .fired_faults = job->restart.fired_faults};
    if (job->live_count > setup.universe_size)
        setup.universe_size = (uint32_t)job->live_count;
    job->setup.driver->random_bytes(job, &setup.key, sizeof setup.key);

    struct byte_buffer payload = {0};
    byte_buffer_append(&payload, &setup, sizeof setup);
    byte_buffer_append(&payload, placement, world->size * sizeof *placement);
    launch_plan_encode(plan, &payload);
    job_send_to_all_hosts(job, (struct agent_message){.type = AGENT_WORLD, .rank.world = world->id},
                          payload.data, payload.length);
    byte_buffer_clear(&payload);
    order_launches(job, world);
}

struct world *world_launch_on(struct job *job, const struct launch_plan *plan, const uint32_t *placement)
{
    struct world *world = job_add_world(job, placement, (uint32_t)launch_plan_size(plan));
    send_to_agents(job, world, plan, placement);
    return world;
}

struct world *world_launch(struct job *job, const struct launch_plan *plan, struct rank_mapping mapping,
                           char **problem)
{
    uint32_t size = (uint32_t)launch_plan_size(plan);
    uint32_t *placement = memory_zeroed(size, sizeof *placement);
    struct world *world = NULL;
    *problem = placement_choose_hosts(job->setup.hosts, plan, mapping, placement);
    if (!*problem)
        world = world_launch_on(job, plan, placement);
    free(placement);
    return world;
}
