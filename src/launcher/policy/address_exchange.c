#include "launcher/policy/address_exchange.h"

#include "launcher/policy/rank_state.h"
#include "launcher/policy/spawn.h"
#include "launcher/policy/vote.h"

static void complete(struct job *job, struct world *world)
{
    struct agent_message message = {.type = AGENT_ADDRESSES, .rank = every_rank_of(world->id)};
    job_send_to_all_hosts(job, message, world->addresses, world->size * sizeof *world->addresses);
    free(world->addresses);
    free(world->has_address);
    world->addresses = NULL;
    world->has_address = NULL;
    /* An agent passes nothing to a rank before the addresses, so the earlier announcements were dropped. */
    for (uint32_t i = 0; i < world->size; i++)
        if (rank_is_gone(&world->ranks[i]))
            job_announce_termination(job, &world->ranks[i], every_rank_of(world->id));
    spawn_succeed(job, world);
}

void address_exchange_add(struct job *job, const struct rank *rank, const char *address)
{
    struct world *world = rank->world;
    if (address_exchange_is_complete(world) || world->has_address[rank->id.rank])
        return;
    world->has_address[rank->id.rank] = true;
    vote_add(job, rank, NULL);
    if (address)
        memcpy(&world->addresses[rank->id.rank], address, sizeof *world->addresses);
    world->missing_address_count--;
    if (address_exchange_is_complete(world))
        complete(job, world);
}

void address_exchange_reopen(struct world *world)
{
    free(world->addresses);
    free(world->has_address);
    world->addresses = memory_zeroed(world->size, sizeof *world->addresses);
    world->has_address = memory_zeroed(world->size, sizeof *world->has_address);
    world->missing_address_count = world->size;
    vote_reopen(world);
}
