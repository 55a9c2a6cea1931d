#include "transport/shm/cell_pool.h"

#include "base/memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* If cells were used in the order of their addresses, the consumer's hardware prefetcher would follow the
 * pattern, run ahead, and take away the lines that the producer has just prefetched. So within a group they
 * are handed out CELL_STEP apart, which is too far for it. The step is odd, so every cell has its turn. */
enum { CELL_GROUP = 256, CELL_STEP = 97 };
enum { RING_MAX_CELLS = RING_MAX_FRAMES + 1 };
/* A sweep waits for so many refusals, and one more for each ring that it will look at. */
enum { REFUSALS_PER_SWEEP = 64 };

_Static_assert(CAPACITY_STEP *RING_MIN_CELLS % CELL_GROUP == 0 && SHARED_CELLS % CELL_GROUP == 0,
               "a segment has whole groups of cells");
_Static_assert(MAX_CAPACITY *RING_MIN_CELLS + SHARED_CELLS <= UINT16_MAX, "a tag can name every cell");

void cell_pool_open(struct cell_pool *pool, struct segment *segment, uint32_t capacity)
{
    *pool = (struct cell_pool){.cells = segment_cells(segment, capacity),
                               .links = memory_allocate(segment_cell_count(capacity) * sizeof *pool->links),
                               .spare = SHARED_CELLS};
}

void cell_pool_close(struct cell_pool *pool)
{
    free(pool->links);
}

/* The cell gets a tag that the ring's consumer will not take for that of a new frame. */
static uint16_t take_cell(struct cell_pool *pool, const struct ring_producer *ring)
{
    uint32_t cell;
    if (pool->returned_count) {
        cell = pool->first_returned;
        pool->first_returned = pool->links[cell].next;
        pool->returned_count--;
    } else {
        uint32_t number = pool->ever_used++;
        cell = number / CELL_GROUP * CELL_GROUP + number * CELL_STEP % CELL_GROUP;
    }
    uint64_t old_sequence = (uint16_t)ring->published;
    atomic_store_explicit(&pool->cells[cell].tag, old_sequence << TAG_SEQUENCE, memory_order_relaxed);
    return (uint16_t)cell;
}

static uint32_t cell_after(const struct cell_pool *pool, uint32_t cell, int steps)
{
    while (steps-- > 0)
        cell = pool->links[cell].next;
    return cell;
}

static void update_prefetch_links(struct cell_pool *pool, const struct ring_producer *ring)
{
    uint32_t cell = ring->cell;
    uint32_t write_ahead = cell_after(pool, cell, RING_WRITE_AHEAD);
    uint32_t read_ahead = cell_after(pool, cell, RING_READ_AHEAD);
    for (uint32_t i = 0; i < ring->size; i++) {
        pool->links[cell].write_ahead = write_ahead;
        pool->links[cell].read_ahead = (uint16_t)read_ahead;
        cell = pool->links[cell].next;
        write_ahead = pool->links[write_ahead].next;
        read_ahead = pool->links[read_ahead].next;
    }
}

/* After the ring's present cell come the free ones, and then those of the frames that are not consumed. The
 * consumer has not been told which cell comes next, so that is where cells are added and removed. */
static void add_cells(struct cell_pool *pool, struct ring_producer *ring, uint32_t count)
{
    struct cell_links *present = &pool->links[ring->cell];
    for (uint32_t i = 0; i < count; i++) {
        uint16_t cell = take_cell(pool, ring);
        pool->links[cell].next = present->next;
        present->next = cell;
    }
    ring->size += count;
    ring->limit += count;
    update_prefetch_links(pool, ring);
}

static void return_cell(struct cell_pool *pool, uint32_t cell)
{
    pool->links[cell].next = (uint16_t)pool->first_returned;
    pool->first_returned = cell;
    pool->returned_count++;
}

static void remove_cells(struct cell_pool *pool, struct ring_producer *ring, uint32_t count)
{
    struct cell_links *present = &pool->links[ring->cell];
    for (uint32_t i = 0; i < count; i++) {
        uint16_t cell = present->next;
        present->next = pool->links[cell].next;
        return_cell(pool, cell);
    }
    ring->size -= count;
    ring->limit -= count;
    update_prefetch_links(pool, ring);
}

static void borrow(struct cell_pool *pool, struct ring_producer *ring, uint32_t count)
{
    if (ring->size == RING_MIN_CELLS) {
        DL_APPEND2(pool->borrowers, ring, prev_borrower, next_borrower);
        pool->borrower_count++;
    }
    pool->spare -= count;
    add_cells(pool, ring, count);
}

static void give_back(struct cell_pool *pool, struct ring_producer *ring, uint32_t count)
{
    if (!count)
        return;
    pool->spare += count;
    remove_cells(pool, ring, count);
    if (ring->size == RING_MIN_CELLS) {
        DL_DELETE2(pool->borrowers, ring, prev_borrower, next_borrower);
        pool->borrower_count--;
    }
}

void cell_pool_add_ring(struct cell_pool *pool, struct ring_producer *ring, struct ring_control *control)
{
    *ring = (struct ring_producer){.cells = pool->cells, .links = pool->links, .control = control, .size = 1};
    ring->cell = take_cell(pool, ring);
    pool->links[ring->cell].next = (uint16_t)ring->cell;
    add_cells(pool, ring, RING_MIN_CELLS - 1);
}

void cell_pool_remove_ring(struct cell_pool *pool, struct ring_producer *ring)
{
    give_back(pool, ring, ring->size - RING_MIN_CELLS);
    remove_cells(pool, ring, RING_MIN_CELLS - 1);
    return_cell(pool, ring->cell);
}

static void update_limit(struct ring_producer *ring)
{
    ring->limit = ring->consumed + ring->size - 1;
}

/* Takes the free cells from the rings that have sent nothing since the last sweep. */
static void sweep(struct cell_pool *pool, const struct ring_producer *needy)
{
    struct ring_producer *ring, *next;
    DL_FOREACH_SAFE2 (pool->borrowers, ring, next, next_borrower) {
        if (ring->published == ring->published_at_sweep && ring != needy) {
            ring_read_position(ring);
            update_limit(ring);
            give_back(pool, ring, MIN(ring->limit - ring->published, ring->size - RING_MIN_CELLS));
        }
        ring->published_at_sweep = ring->published;
    }
    pool->refusals = 0;
}

/* A ring that is not full grows too, since its producer then reads the consumer's position less often, but it
 * leaves half of the cells for those that are. Consumers that have stopped get less and less. */
static bool may_grow(const struct cell_pool *pool, const struct ring_producer *ring, uint32_t count)
{
    uint32_t must_remain = ring->limit == ring->published ? ring->size : SHARED_CELLS / 2;
    return pool->spare >= count + must_remain;
}

bool cell_pool_make_room(struct cell_pool *pool, struct ring_producer *ring)
{
    update_limit(ring);
    uint32_t count = MIN(ring->size, RING_MAX_CELLS - ring->size);
    if (count && may_grow(pool, ring, count))
        borrow(pool, ring, count);
    else if (count && ++pool->refusals >= REFUSALS_PER_SWEEP + pool->borrower_count)
        sweep(pool, ring);
    return ring->limit != ring->published;
}
