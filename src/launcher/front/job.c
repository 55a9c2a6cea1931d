#include "launcher/front/job.h"

#include "base/memory.h"

#include <stdio.h>

struct job job;

struct world *job_find_world(uint64_t id)
{
    struct world *world;
    HASH_FIND(hh, job.worlds, &id, sizeof id, world);
    return world;
}

struct rank *job_find_rank(struct process_id id)
{
    struct world *world = job_find_world(id.world);
    return world && id.rank < world->size ? &world->ranks[id.rank] : NULL;
}

static struct world *create_world(const uint32_t *placement, uint32_t size)
{
    struct world *world = memory_allocate(sizeof *world);
    *world = (struct world){.number = job.world_count++, .size = size, .live = size, .awaited_cards = size};
    randombytes_buf(&world->id, sizeof world->id);
    world->id |= 1;
    world->ranks = memory_zeroed(size, sizeof *world->ranks);
    world->cards = memory_zeroed(size, sizeof *world->cards);
    for (uint32_t i = 0; i < size; i++)
        world->ranks[i] =
            (struct rank){.id = {world->id, i}, .world = world, .host = &job.hosts[placement[i]]};
    HASH_ADD(hh, job.worlds, id, sizeof world->id, world);
    job.live += size;
    return world;
}

/* Virtual hosts share this machine's processors. */
static void count_machine(struct world_setup *setup, const struct host *host, uint32_t own_ranks)
{
    setup->machine_size = setup->machine_base = 0;
    for (uint32_t i = 0; i < job.list.count; i++) {
        if (i != host->index && (host->is_remote || job.hosts[i].is_remote))
            continue;
        setup->machine_size += job.list.entries[i].used;
        setup->machine_base += i <= host->index ? job.list.entries[i].used : 0;
    }
    setup->machine_base -= own_ranks;
}

struct world *job_launch(const struct plan *plan, struct mapping mapping, char **problem)
{
    uint32_t size = (uint32_t)plan_size(plan), *placement = memory_zeroed(size, sizeof *placement);
    *problem = hosts_place(&job.list, plan, mapping, placement);
    struct world *world = *problem ? NULL : create_world(placement, size);
    struct world_setup setup = {.size = size, .is_first = world && world->number == 0};
    struct bytes order = {0};
    setup.universe_size = job.live > job.universe_size ? (uint32_t)job.live : job.universe_size;
    randombytes_buf(&setup.key, sizeof setup.key);
    bytes_append(&order, &setup, sizeof setup);
    bytes_append(&order, placement, size * sizeof *placement);
    plan_encode(plan, &order);
    uint32_t *rank_counts = memory_zeroed(job.list.count, sizeof *rank_counts);
    for (uint32_t i = 0; world && i < size; i++)
        rank_counts[placement[i]]++;
    for (uint32_t host = 0; world && host < job.list.count; host++) {
        if (!rank_counts[host])
            continue;
        count_machine(&setup, &job.hosts[host], rank_counts[host]);
        memcpy(order.data, &setup, sizeof setup);
        wire_send(&job.hosts[host].wire, (struct wire_message){.type = WIRE_LAUNCH, .rank.world = world->id},
                  order.data, order.length);
    }
    bytes_clear(&order);
    free(rank_counts);
    free(placement);
    return world;
}

void job_forget_world(struct world *world)
{
    for (uint32_t i = 0; i < world->size; i++) {
        free(world->ranks[i].explanation);
        free(world->ranks[i].whereabouts);
    }
    HASH_DEL(job.worlds, world);
    bytes_clear(&world->fence_data);
    free(world->cards);
    free(world->ranks);
    free(world);
}

bool job_is_dumping_core(void)
{
    for (uint32_t i = 0; i < job.list.count; i++)
        if (job.hosts[i].core_dumps && job.hosts[i].state != HOST_LOST)
            return true;
    return false;
}

void job_tell_hosts(struct wire_message message, const void *payload, size_t bytes)
{
    for (uint32_t i = 0; i < job.list.count; i++)
        wire_send(&job.hosts[i].wire, message, payload, bytes);
}

void job_tell_rank(const struct rank *rank, struct link_message message, const void *payload, size_t bytes)
{
    wire_send(&rank->host->wire, (struct wire_message){WIRE_TELL, 0, rank->id, message}, payload, bytes);
}

const char *job_describe(const struct rank *rank)
{
    static char text[LINK_HOST_BYTES + 96];
    char world[40] = "", pid[24] = "";
    if (rank->world->number)
        snprintf(world, sizeof world, " of spawned world %u", rank->world->number);
    if (rank->pid)
        snprintf(pid, sizeof pid, ", pid %d", rank->pid);
    snprintf(text, sizeof text, "rank %u%s (host %s%s)", (unsigned)rank->id.rank, world, rank->host->name,
             pid);
    return text;
}
