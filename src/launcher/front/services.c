#include "launcher/front/services.h"

#include "base/memory.h"
#include "launcher/front/spawns.h"

struct name {
    char *service, *port;
    const struct rank *publisher;
    UT_hash_handle hh;
};

static struct name *names;

void services_tell_death(const struct rank *dead, struct process_id audience)
{
    job_tell_hosts(
        (struct wire_message){WIRE_TELL, 0, audience, {LINK_DEATH, dead->cause, dead->status, dead->id}},
        NULL, 0);
}

void services_take_card(struct rank *rank, const char *card)
{
    struct world *world = rank->world;
    if (rank->has_card || !world->cards)
        return;
    rank->has_card = true;
    if (card)
        memcpy(&world->cards[rank->id.rank], card, sizeof *world->cards);
    if (--world->awaited_cards)
        return;
    job_tell_hosts((struct wire_message){.type = WIRE_CARDS, .rank = every_rank_of(world->id)}, world->cards,
                   world->size * sizeof *world->cards);
    free(world->cards);
    world->cards = NULL;
    for (uint32_t i = 0; i < world->size; i++)
        if (world->ranks[i].is_gone)
            services_tell_death(&world->ranks[i], every_rank_of(world->id));
    spawns_succeed(world);
}

static void withdraw(struct name *name)
{
    HASH_DEL(names, name); // NOLINT(*Malloc): the table is freed with its last name only
    free(name->service);
    free(name->port);
    free(name);
}

void services_name(const struct rank *rank, const struct link_message *request, const char *payload,
                   size_t bytes)
{
    if (!bytes || payload[bytes - 1] || strlen(payload) + 1 == bytes)
        return;
    struct name *name;
    HASH_FIND_STR(names, payload, name);
    bool is_granted = (request->type == LINK_PUBLISH) == !name;
    if (is_granted && !name) {
        name = memory_zeroed(1, sizeof *name);
        name->service = memory_copy_string(payload);
        name->port = memory_copy_string(payload + strlen(payload) + 1);
        name->publisher = rank;
        HASH_ADD_STR(names, service, name);
    }
    job_tell_rank(rank, (struct link_message){.type = LINK_NAMED, .value = request->value},
                  is_granted ? name->port : NULL, is_granted ? strlen(name->port) : 0);
    if (is_granted && request->type == LINK_UNPUBLISH)
        withdraw(name);
}

static void finish_fence(struct world *world, bool succeeded)
{
    job_tell_hosts(
        (struct wire_message){.type = WIRE_FENCE_DONE, .number = succeeded, .rank.world = world->id},
        world->fence_data.data, world->fence_data.length);
    bytes_clear(&world->fence_data);
    world->fence_count = 0;
}

void services_enter_fence(uint64_t world_id, const char *data, size_t bytes)
{
    struct world *world = job_find_world(world_id);
    if (!world)
        return;
    bytes_append(&world->fence_data, data, bytes);
    bool *has_ranks = memory_zeroed(job.list.count, sizeof *has_ranks);
    unsigned host_count = 0;
    for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
        host_count += !has_ranks[rank->host->index];
        has_ranks[rank->host->index] = true;
    }
    free(has_ranks);
    if (++world->fence_count == host_count || world->live < world->size)
        finish_fence(world, world->live == world->size);
}

void services_forget(const struct rank *rank)
{
    for (struct name *name = names, *next; name; name = next) {
        next = name->hh.next;
        if (name->publisher == rank)
            withdraw(name);
    }
    if (rank->world->fence_count)
        finish_fence(rank->world, false);
}
