#include "launcher/policy/address_exchange.h"

#include "base/address_table.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/policy/rank_state.h"
#include "launcher/policy/spawn.h"
#include "launcher/policy/vote.h"

static int compare_by_host(const void *first, const void *second, void *world)
{
    const struct rank *ranks = ((const struct world *)world)->ranks;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    if (ranks[a].host != ranks[b].host)
        return ranks[a].host->index < ranks[b].host->index ? -1 : 1;
    return (a > b) - (a < b);
}

static void append_block(struct byte_buffer *blocks, const struct world *world, const uint32_t *ranks,
                         uint32_t count)
{
    struct link_process_address *addresses = memory_zeroed(count, sizeof *addresses);
    for (uint32_t i = 0; i < count; i++)
        addresses[i] = world->addresses[ranks[i]];
    size_t bytes;
    void *block = address_block_pack(ranks, addresses, count, &bytes);
    byte_buffer_append(blocks, block, bytes);
    free(block);
    free(addresses);
}

/* One block for each host. A rank that gave no address would differ from the others in every byte. */
static struct byte_buffer pack_addresses(struct world *world)
{
    static const struct link_process_address none;
    uint32_t *ranks = memory_zeroed(world->size, sizeof *ranks);
    uint32_t count = 0;
    for (uint32_t i = 0; i < world->size; i++)
        if (memcmp(&world->addresses[i], &none, sizeof none) != 0)
            ranks[count++] = i;
    qsort_r(ranks, count, sizeof *ranks, compare_by_host, world);
    struct byte_buffer blocks = {0};
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && world->ranks[ranks[end]].host == world->ranks[ranks[first]].host)
            end++;
        append_block(&blocks, world, ranks + first, end - first);
    }
    free(ranks);
    return blocks;
}

static void complete(struct job *job, struct world *world)
{
    struct agent_message message = {.type = AGENT_ADDRESSES, .rank = every_rank_of(world->id)};
    struct byte_buffer blocks = pack_addresses(world);
    job_send_to_all_hosts(job, message, blocks.data, blocks.length);
    byte_buffer_clear(&blocks);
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
