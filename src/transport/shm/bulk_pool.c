#include "transport/shm/bulk_pool.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* Units are also kept for so many rings that nobody expects yet, as to processes that are spawned later. */
enum { UNEXPECTED_RINGS = 64, MAX_RESERVED = 1024 };

struct bulk_pool *bulk_pool_create(uint32_t ring_share_bytes)
{
    struct bulk_pool *pool = memory_zeroed(1, sizeof *pool);
    pool->ring_share = ring_share_bytes / BULK_UNIT;
    pool->end = pool->ring_share;
    pool->free_units = BULK_UNITS;
    return pool;
}

void bulk_pool_expect_rings(struct bulk_pool *pool, uint32_t rings)
{
    pool->reserved = MAX(pool->reserved, MIN(rings + UNEXPECTED_RINGS, MAX_RESERVED));
}

/* A ring gets more only while it holds less than is left, so consumers that have stopped get less and less.
 */
static uint32_t units_allowed(const struct bulk_pool *pool, const struct ring_producer *ring)
{
    uint32_t spare = pool->free_units > pool->reserved ? pool->free_units - pool->reserved : 0;
    uint32_t most = MIN(spare, pool->ring_share);
    if (most > ring->units_held)
        return most - ring->units_held;
    return ring->units_held ? 0 : 1;
}

uint32_t bulk_pool_room(const struct bulk_pool *pool, const struct ring_producer *ring)
{
    return units_allowed(pool, ring) * BULK_UNIT;
}

/* Short payloads of one ring share a unit. */
static uint32_t bytes_left_in_last_unit(const struct ring_producer *ring)
{
    return ring->units_held ? roundup(ring->bulk_end, BULK_UNIT) - ring->bulk_end : 0;
}

struct bulk_space bulk_pool_find(struct bulk_pool *pool, const struct ring_producer *ring, uint32_t wanted)
{
    pool->requests++;
    if (wanted <= bytes_left_in_last_unit(ring))
        return (struct bulk_space){ring->bulk_end, wanted};
    uint32_t first = pool->cursor;
    while (first < pool->end && pool->is_held[first])
        first++;
    if (first >= pool->end)
        return (struct bulk_space){0};
    uint32_t allowed = MIN(units_allowed(pool, ring), BULK_UNITS - first);
    uint32_t units = 0;
    while (units < allowed && units * BULK_UNIT < wanted && !pool->is_held[first + units])
        units++;
    return (struct bulk_space){first * BULK_UNIT, MIN(units * BULK_UNIT, wanted)};
}

static void add_extent(struct bulk_pool *pool, struct ring_producer *ring, uint32_t first, uint32_t units)
{
    if (ring->units_held) {
        pool->extents[ring->newest_extent].next = (uint16_t)first;
    } else {
        ring->oldest_extent = first;
        DL_APPEND2(pool->holders, ring, prev_holder, next_holder);
        pool->holder_count++;
    }
    ring->newest_extent = first;
    ring->units_held += units;
    pool->extents[first].units = (uint16_t)units;
    memset(&pool->is_held[first], true, units);
    pool->free_units -= units;
    pool->cursor = first + units;
}

void bulk_pool_take(struct bulk_pool *pool, struct ring_producer *ring, struct bulk_space space)
{
    if (space.offset % BULK_UNIT == 0)
        add_extent(pool, ring, space.offset / BULK_UNIT, howmany(space.bytes, BULK_UNIT));
    pool->extents[ring->newest_extent].free_after = ring->published;
    ring->bulk_end = space.offset + roundup(space.bytes, CACHE_LINE_BYTES);
}

static void remove_oldest_extent(struct bulk_pool *pool, struct ring_producer *ring)
{
    const struct bulk_extent *extent = &pool->extents[ring->oldest_extent];
    memset(&pool->is_held[ring->oldest_extent], false, extent->units);
    pool->free_units += extent->units;
    ring->units_held -= extent->units;
    ring->oldest_extent = extent->next;
    if (!ring->units_held) {
        DL_DELETE2(pool->holders, ring, prev_holder, next_holder);
        pool->holder_count--;
    }
}

void bulk_pool_release(struct bulk_pool *pool, struct ring_producer *ring)
{
    while (ring->units_held && (int32_t)(ring->consumed - pool->extents[ring->oldest_extent].free_after) >= 0)
        remove_oldest_extent(pool, ring);
}

void bulk_pool_remove_ring(struct bulk_pool *pool, struct ring_producer *ring)
{
    while (ring->units_held)
        remove_oldest_extent(pool, ring);
}

static void sweep(struct bulk_pool *pool)
{
    struct ring_producer *ring, *next;
    DL_FOREACH_SAFE2 (pool->holders, ring, next, next_holder) {
        ring_read_position(ring);
        bulk_pool_release(pool, ring);
    }
    pool->requests = 0;
}

struct bulk_space bulk_pool_reclaim(struct bulk_pool *pool, struct ring_producer *ring, uint32_t wanted)
{
    bulk_pool_release(pool, ring);
    /* So a request pays for looking at one other ring at most. */
    if (pool->requests >= pool->holder_count)
        sweep(pool);
    /* No more of the area is used, and so of the caches, than it takes to find free units soon. */
    uint32_t held = BULK_UNITS - pool->free_units;
    pool->end = MIN(MAX(2 * held, pool->ring_share), BULK_UNITS);
    struct bulk_space space = bulk_pool_find(pool, ring, wanted);
    if (space.bytes || !units_allowed(pool, ring))
        return space;
    pool->cursor = 0;
    return bulk_pool_find(pool, ring, wanted);
}
