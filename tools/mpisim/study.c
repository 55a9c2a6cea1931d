#include "study.h"

#include "world.h"

#include <malloc.h>

enum { HOST_SIZE = 128 };

static void create(uint32_t size)
{
    struct conditions conditions = {.size = size,
                                    .host_size = HOST_SIZE,
                                    .rule = PARTITION_MAJORITY,
                                    .timeout = TIMEOUT,
                                    .min_delay = 50 * MICROSECOND,
                                    .max_delay = 100 * MICROSECOND,
                                    .fan_out = 2};
    world_create(&conditions, size);
}

/* In timeouts, until every survivor knows of all. */
static double time_to_learn(uint32_t size, uint32_t lost)
{
    create(size);
    int64_t start = world.now, latest = start;
    for (uint32_t rank = size - lost; rank < size; rank++)
        world_crash(rank, false);
    for (uint32_t rank = 0; rank < size - lost; rank++) {
        while (world.ranks[rank].known_ends < lost && world.now < start + 10 * TIMEOUT)
            world_run_until(world.now + TIMEOUT / 50);
        if (world.ranks[rank].known_ends != lost || world.ranks[rank].condition != RUNNING)
            violate("the survivors learn of a mass failure", rank);
        latest = world.ranks[rank].learnt_at > latest ? world.ranks[rank].learnt_at : latest;
    }
    world_destroy();
    return (double)(latest - start) / TIMEOUT;
}

struct allocated_bytes {
    size_t in_heap, mapped;
};

static struct allocated_bytes count_allocated(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 info = mallinfo2();
    return (struct allocated_bytes){info.uordblks, info.hblkhd};
#else /* these counts wrap round at 4 GiB */
    struct mallinfo info = mallinfo();
    return (struct allocated_bytes){(unsigned)info.uordblks, (unsigned)info.hblkhd};
#endif
}

void study_run(uint32_t size)
{
    size_t before = count_allocated().in_heap;
    create(size);
    double state = (double)(count_allocated().in_heap - before) / size;
    /* A small table of ranks is in the heap too, and a large one is not. */
    state += (double)sizeof(struct node) - (count_allocated().mapped >= size * sizeof(struct simulated_rank)
                                                ? 0
                                                : (double)sizeof(struct simulated_rank));
    world_run_until(world.now + TIMEOUT);
    double heartbeats = (double)world.datagrams / size;
    node_revoke(&world.ranks[0].node, 1, world.now);
    world_settle(0);
    world_run_until(world.now + TIMEOUT / 50);
    uint32_t hops = 0;
    for (uint32_t rank = 1; rank < size; rank++) {
        if (!world.ranks[rank].has_revocation)
            violate("a revocation reaches every survivor", rank);
        hops = world.ranks[rank].hops > hops ? world.ranks[rank].hops : hops;
    }
    world_destroy();
    printf("{\"ranks\": %u, \"state_bytes\": %.0f, \"datagrams_per_timeout\": %.1f, \"hops\": %u, ", size,
           state, heartbeats, hops);
    printf("\"one_rank\": %.2f, ", time_to_learn(size, 1));
    printf("\"one_host\": %.2f, ", time_to_learn(size, size / 4 < HOST_SIZE ? size / 4 : HOST_SIZE));
    printf("\"half\": %.2f}\n", time_to_learn(size, size / 2));
}
