#include "launcher/front/fault_order.h"

#include "launcher/front/front_state.h"
#include "launcher/policy/address_exchange.h"
#include "launcher/policy/rank_state.h"

bool fault_order_can_reach(const struct rank *rank)
{
    const struct world *world = rank->world;
    return rank->state == RANK_INITIALIZED && !rank_is_leaving(rank) && address_exchange_is_complete(world) &&
           !world_is_terminating(world) && world->state != WORLD_SPAWN_FAILED;
}

/* The world of the process, or of the original that it replaces. 0 if that is forgotten. */
static uint64_t original_world(const struct rank *rank)
{
    if (!rank->world->is_replacement)
        return rank->world->id;
    for (const struct world *world = front.job.worlds; world; world = world->hh.next)
        if (world->number == rank->original.world_number)
            return world->id;
    return 0;
}

void fault_order_send(int index, const struct rank *rank)
{
    struct fault_news news = {.index = (uint32_t)index, .is_order = true, .world = original_world(rank)};
    job_send_to_rank(&front.job, rank, (struct link_message){.type = LINK_FIRED}, &news, sizeof news);
}

void fault_order_send_to_host(int index, const struct host *host, const struct rank *exception)
{
    for (const struct world *world = front.job.worlds; world; world = world->hh.next)
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++)
            if (rank->host == host && rank != exception && fault_order_can_reach(rank))
                fault_order_send(index, rank);
}

void fault_order_announce(int index, const struct rank *origin, uint64_t host, bool is_last)
{
    struct fault_news news = {.index = (uint32_t)index, .is_last = is_last, .host = host};
    if (origin) {
        news.origin = origin->id;
        news.world = original_world(origin);
    }
    struct agent_message message = {
        .type = AGENT_TO_RANK, .rank = every_rank_of(EVERY_WORLD), .link.type = LINK_FIRED};
    job_send_to_all_hosts(&front.job, message, &news, sizeof news);
}
