/* Lends the cells of this process's segment to the rings that it produces. A ring always has room for one
 * frame, whatever the other consumers do. It grows with its traffic, and gives its cells back when it is idle
 * and others need them. All the pool's state is private. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/ring.h"

struct cell_pool {
    struct cell *cells;
    struct cell_links *links;
    uint32_t ever_used;      /* no page is touched before its cells are needed */
    uint32_t returned_count; /* those are linked, from first_returned on */
    uint32_t first_returned;
    uint32_t spare; /* of the SHARED_CELLS */
    struct ring_producer *borrowers;
    uint32_t borrower_count;
    uint32_t refusals; /* since the last sweep */
};

void cell_pool_open(struct cell_pool *pool, struct segment *segment, uint32_t capacity);
void cell_pool_close(struct cell_pool *pool);

/* The caller sees to it that there are no more rings than the capacity. */
void cell_pool_add_ring(struct cell_pool *pool, struct ring_producer *ring, struct ring_control *control);
/* Only when the consumer can no longer touch it. */
void cell_pool_remove_ring(struct cell_pool *pool, struct ring_producer *ring);
/* For a ring that is at its limit, after ring_read_position. False if it still is. */
bool cell_pool_make_room(struct cell_pool *pool, struct ring_producer *ring);
