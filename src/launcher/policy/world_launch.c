#include "launcher/policy/world_launch.h"

/* Virtual hosts share this machine's processors, so an agent must know of their ranks to bind its own. */
static void count_ranks_on_machine(const struct job *job, uint32_t own_host, uint32_t new_rank_count,
                                   struct world_setup *setup)
{
    const struct host_entry *entries = job->setup.hosts->entries;
    setup->machine_size = 0;
    setup->machine_base = 0;
    for (uint32_t host = 0; host < job->host_count; host++) {
        bool are_both_local = !entries[own_host].is_remote && !entries[host].is_remote;
        if (host != own_host && !are_both_local)
            continue;
        setup->machine_size += entries[host].used;
        if (host <= own_host)
            setup->machine_base += entries[host].used;
    }
    setup->machine_base -= new_rank_count;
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

    uint32_t *rank_counts = memory_zeroed(job->host_count, sizeof *rank_counts);
    for (uint32_t i = 0; i < world->size; i++)
        rank_counts[placement[i]]++;
    struct agent_message message = {.type = AGENT_LAUNCH, .rank.world = world->id};
    for (uint32_t host = 0; host < job->host_count; host++) {
        if (!rank_counts[host])
            continue;
        count_ranks_on_machine(job, host, rank_counts[host], &setup);
        memcpy(payload.data, &setup, sizeof setup);
        job_send_to_host(job, &job->hosts[host], message, payload.data, payload.length);
    }
    free(rank_counts);
    byte_buffer_clear(&payload);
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
