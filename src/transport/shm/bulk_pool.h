/* Lends the bulk area of this process's segment to the payloads that do not fit in a cell. A ring that holds
 * nothing there gets one unit, however much the other consumers leave unread. All the pool's state is
 * private: it learns what is free from the consumers' positions. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/ring.h"

enum { BULK_UNIT = 1024, BULK_UNITS = BULK_BYTES / BULK_UNIT };

/* Consecutive units that one ring holds. */
struct bulk_extent {
    uint32_t free_after; /* so many frames are consumed */
    uint16_t units;
    uint16_t next; /* the first unit of the ring's next extent */
};

struct bulk_pool {
    /* Units are handed out in the order of their addresses, from `cursor`. At `end` the search begins again.
     */
    uint32_t cursor;
    uint32_t end;
    uint32_t ring_share; /* the most units that a ring may hold, and the least that `end` is */
    uint32_t reserved;   /* units that only a ring which holds none may take */
    uint32_t free_units;
    struct ring_producer *holders;
    uint32_t holder_count;
    uint32_t requests; /* since the last sweep */
    unsigned char is_held[BULK_UNITS];
    struct bulk_extent extents[BULK_UNITS]; /* by first unit */
};

struct bulk_space {
    uint32_t offset;
    uint32_t bytes; /* all that was wanted, or a multiple of BULK_UNIT, or 0 */
};

/* The caller frees it. */
struct bulk_pool *bulk_pool_create(uint32_t ring_share_bytes);
/* Keeps a unit for each of so many rings from now on, as far as the area allows. */
void bulk_pool_expect_rings(struct bulk_pool *pool, uint32_t rings);

/* Room for the ring's next frame, by what is known to be free. Nothing is lent until bulk_pool_take. */
struct bulk_space bulk_pool_find(struct bulk_pool *pool, const struct ring_producer *ring, uint32_t wanted);
/* The same, for when that has found too little: takes back first what has been consumed. Call
 * ring_read_position before. */
struct bulk_space bulk_pool_reclaim(struct bulk_pool *pool, struct ring_producer *ring, uint32_t wanted);
/* How many more bytes the ring may hold, by what is known to be free. */
uint32_t bulk_pool_room(const struct bulk_pool *pool, const struct ring_producer *ring);
/* Lends the room that was just found to the frame that the ring has published last. */
void bulk_pool_take(struct bulk_pool *pool, struct ring_producer *ring, struct bulk_space space);

/* Takes back what the ring's consumer had consumed at the last ring_read_position. */
void bulk_pool_release(struct bulk_pool *pool, struct ring_producer *ring);
/* Takes back all. Only when the consumer can no longer touch it. */
void bulk_pool_remove_ring(struct bulk_pool *pool, struct ring_producer *ring);

/* Where the next payload will probably lie. */
static inline uint32_t bulk_pool_next_offset(const struct bulk_pool *pool)
{
    return pool->cursor < pool->end ? pool->cursor * BULK_UNIT : 0;
}
