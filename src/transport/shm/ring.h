/* One direction of a shared-memory channel: a ring of cells in the producer's segment, with one consumer.
 *
 * A frame is published by one release store of its cell's tag, so a producer that is killed at any moment
 * leaves either a whole frame or none. The tag also names the next cell, and the consumer knows no other. So
 * the producer can add cells to the ring and take consumed ones away without asking (cell_pool.h).
 *
 * Each end keeps its position in private memory. Calls come from one thread at a time. */
#pragma once

#include "base/compiler.h"
#include "transport/shm/segment_layout.h"

enum { RING_MAX_FRAMES = 256 };

/* A cell's cache line moves to the producer's core to be written, and to the consumer's to be read. To hide
 * that time in a stream of frames, the producer prefetches the cell RING_WRITE_AHEAD frames ahead, and the
 * consumer the one RING_READ_AHEAD frames ahead, which is long published.
 *
 * The consumer may prefetch a cell that is not yet written. It looks further ahead than the producer, whose
 * own prefetch therefore comes later and wins. */
enum { RING_WRITE_AHEAD = 3, RING_READ_AHEAD = 5 };

/* The positions of a tag's fields. The sequence counts the frames that were published, this one included. The
 * parity is that of the frames which the producer had consumed of the opposite ring. It and the cell to read
 * ahead are only hints, so the latter can do without its highest bit. */
enum { TAG_SEQUENCE = 0, TAG_PAYLOAD_BYTES = 16, TAG_NEXT = 32, TAG_PARITY = 48, TAG_READ_AHEAD = 49 };

static inline uint16_t tag_field(uint64_t tag, int position)
{
    return (uint16_t)(tag >> position);
}

/* The producer's private record of a cell: the cells that follow it in its ring. */
struct cell_links {
    uint16_t next;
    uint16_t read_ahead;
    uint32_t write_ahead;
};

struct ring_producer {
    struct cell *cells; /* of the whole segment, as are the links */
    struct cell_links *links;
    struct ring_control *control;
    uint32_t cell; /* for the next frame; it is always free */
    /* Counts of frames, modulo 2^32. */
    uint32_t published;
    uint32_t limit;         /* so many may be published before cell_pool_make_room is needed */
    uint32_t consumed;      /* as last read */
    bool skips_write_ahead; /* for the next frame only */

    /* For cell_pool.c. */
    uint32_t size; /* in cells */
    uint32_t published_at_sweep;
    struct ring_producer *prev_borrower, *next_borrower;

    /* For bulk_pool.c. */
    uint32_t units_held;
    uint32_t oldest_extent, newest_extent;
    uint32_t bulk_end; /* the offset after the newest payload */
    struct ring_producer *prev_holder, *next_holder;
};

struct ring_consumer {
    struct cell *cell; /* of the next frame */
    struct cell *cells;
    struct ring_control *control;
    uint32_t cell_count;
    uint32_t consumed;
    bool has_caught_up;    /* it has found the ring empty since the last frame */
    bool used_second_line; /* the last frame did */
};

static inline bool ring_needs_second_line(uint32_t bytes)
{
    return bytes > CELL_INLINE_BYTES - CACHE_LINE_BYTES && bytes <= CELL_INLINE_BYTES;
}

static inline void ring_read_position(struct ring_producer *ring)
{
    if (ring->consumed != ring->published)
        ring->consumed = atomic_load_explicit(&ring->control->consumed, memory_order_acquire);
}

/* The ring is short of its limit, and the cell is filled in. */
static inline void ring_publish(struct ring_producer *ring, uint32_t bytes,
                                const struct ring_consumer *opposite)
{
    struct cell *cells = ring->cells;
    struct cell *cell = &cells[ring->cell];
    struct cell_links links = ring->links[ring->cell];
    uint16_t sequence = (uint16_t)++ring->published;
    ring->cell = links.next;
    uint64_t tag = (uint64_t)sequence << TAG_SEQUENCE | (uint64_t)bytes << TAG_PAYLOAD_BYTES |
                   (uint64_t)links.next << TAG_NEXT | (uint64_t)(opposite->consumed % 2) << TAG_PARITY |
                   (uint64_t)links.read_ahead << TAG_READ_AHEAD;
    atomic_store_explicit(&cell->tag, tag, memory_order_release);
    /* In a full ring the cell ahead holds the frame that the consumer is about to read. */
    if (unlikely(ring->skips_write_ahead || ring->limit - ring->published < RING_WRITE_AHEAD)) {
        ring->skips_write_ahead = false;
        return;
    }
    __builtin_prefetch(&cells[links.write_ahead], 1);
    if (ring_needs_second_line(bytes))
        __builtin_prefetch((char *)&cells[links.write_ahead] + CACHE_LINE_BYTES, 1);
}

/* Whether there is a next frame. If so, `*tag` is that of its cell. */
static inline bool ring_peek(const struct ring_consumer *ring, uint64_t *tag)
{
    *tag = atomic_load_explicit(&ring->cell->tag, memory_order_acquire);
    return tag_field(*tag, TAG_SEQUENCE) == (uint16_t)(ring->consumed + 1);
}

/* Whether the peer had consumed all of `own` when it published this tag, as in a ping-pong. In an exchange it
 * is one frame behind. */
static inline bool ring_is_answer(const struct ring_producer *own, uint64_t tag)
{
    return tag_field(tag, TAG_PARITY) % 2 == own->published % 2;
}

/* For a poll that has found no frame. A cell's second line is polled too if the next frame will probably use
 * it, so that the two cross together and not one after the other. */
static inline void ring_note_empty(struct ring_consumer *ring)
{
    ring->has_caught_up = true;
    if (unlikely(ring->used_second_line))
        __builtin_prefetch((const char *)ring->cell + CACHE_LINE_BYTES);
}

/* For a poll that has found one. Where the consumer had to wait for it, the cells ahead are not yet written.
 */
static inline void ring_note_frame(struct ring_consumer *ring, uint64_t tag)
{
    ring->used_second_line = ring_needs_second_line(tag_field(tag, TAG_PAYLOAD_BYTES));
    if (ring->has_caught_up) {
        ring->has_caught_up = false;
        return;
    }
    const struct cell *ahead = &ring->cells[tag_field(tag, TAG_READ_AHEAD)];
    __builtin_prefetch(ahead);
    if (ring->used_second_line)
        __builtin_prefetch((const char *)ahead + CACHE_LINE_BYTES);
}

/* Gives back the frame that has this tag, and its payload. */
static inline void ring_consume(struct ring_consumer *ring, uint64_t tag)
{
    ring->cell = &ring->cells[tag_field(tag, TAG_NEXT)];
    atomic_store_explicit(&ring->control->consumed, ++ring->consumed, memory_order_release);
}
