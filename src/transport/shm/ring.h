/* One direction of a shared-memory channel: a ring with one producer and one consumer.
 *
 * A frame is a cell, published by one release store of its sequence number, so a producer that is killed at
 * any moment leaves either a whole frame or none. A small payload lies in the cell, the first 24 bytes of it
 * in the same cache line as the sequence number. A larger one lies in the bulk area, at a place that both
 * ends compute.
 *
 * `struct ring` is shared; each end keeps its own position in private memory. */
#pragma once

#include "base/compiler.h"
#include "transport/channel.h"

#include <stdatomic.h>

enum { RING_LINE = 64 }; /* bytes of a cache line */
/* Processors load cache lines in pairs, so what different ends write is kept two lines apart. */
enum { RING_APART = 2 * RING_LINE };
enum { RING_CELLS = 256, RING_INLINE_BYTES = RING_APART - 2 * sizeof(uint32_t) - FRAME_HEADER_BYTES };

/* A cell's cache line moves to the producer's core to be written, and to the consumer's to be read. To hide
 * that time in a stream of frames, the producer prefetches the cell RING_WRITE_AHEAD frames ahead, and the
 * consumer the one RING_READ_AHEAD frames ahead, which is long published.
 *
 * If cells were used in the order of their addresses, the consumer's hardware prefetcher would follow the
 * pattern, run ahead, and take away the lines that the producer has just prefetched. So successive frames are
 * RING_STEP cells apart, which is too far for it. The step is odd, so every cell has its turn.
 *
 * In a ping-pong the consumer prefetches cells that are not yet written. That does no harm, since it looks
 * further ahead than the producer, whose own prefetch therefore comes later and wins. */
enum { RING_STEP = 97, RING_WRITE_AHEAD = 2, RING_READ_AHEAD = 5 };

struct ring_cell {
    _Alignas(RING_APART) _Atomic uint32_t sequence; /* how many cells were published, this one included */
    uint32_t payload_bytes;
    unsigned char header[FRAME_HEADER_BYTES];
    unsigned char payload[RING_INLINE_BYTES];
};

struct ring {
    _Alignas(RING_APART) _Atomic uint32_t cells_consumed;
    _Atomic uint32_t bulk_consumed;
    struct ring_cell cells[RING_CELLS];
};

struct ring_end {
    struct ring *ring;
    unsigned char *bulk;
    uint32_t bulk_size; /* a power of two */
    /* Produced or consumed so far, modulo 2^32. */
    uint32_t cells;
    uint32_t bulk_bytes;
    uint32_t bulk_bytes_after; /* what bulk_bytes will be after the frame that is reserved or peeked at */
    /* The producer may go this far without reading the consumer's position. */
    uint32_t cell_limit;
    uint32_t bulk_limit;
};

static inline struct ring_cell *ring_cell(const struct ring_end *end, uint32_t ahead)
{
    return &end->ring->cells[(end->cells + ahead) * RING_STEP % RING_CELLS];
}

static inline bool ring_needs_second_line(uint32_t bytes)
{
    return bytes > RING_INLINE_BYTES - RING_LINE && bytes <= RING_INLINE_BYTES;
}

/* The limit of a quarter leaves room for the bytes that are skipped at the end of the bulk area. */
static inline bool ring_can_hold(const struct ring_end *end, uint32_t bytes)
{
    return likely(bytes <= RING_INLINE_BYTES) || bytes <= end->bulk_size / 4;
}

/* Where the next payload of this size lies. It never wraps around. */
static inline unsigned char *ring_place_payload(struct ring_end *end, struct ring_cell *cell, uint32_t bytes)
{
    end->bulk_bytes_after = end->bulk_bytes;
    if (likely(bytes <= RING_INLINE_BYTES))
        return cell->payload;
    uint32_t offset = end->bulk_bytes & (end->bulk_size - 1);
    if (offset + bytes > end->bulk_size) {
        end->bulk_bytes_after += end->bulk_size - offset;
        offset = 0;
    }
    end->bulk_bytes_after += (bytes + RING_LINE - 1) & -RING_LINE;
    return end->bulk + offset;
}

static inline bool ring_is_within_limits(const struct ring_end *end)
{
    return end->cells != end->cell_limit && (int32_t)(end->bulk_limit - end->bulk_bytes_after) >= 0;
}

/* Whether the frame last asked of ring_reserve fits now. */
static inline bool ring_has_room(struct ring_end *end)
{
    end->cell_limit = atomic_load_explicit(&end->ring->cells_consumed, memory_order_acquire) + RING_CELLS;
    end->bulk_limit = atomic_load_explicit(&end->ring->bulk_consumed, memory_order_acquire) + end->bulk_size;
    return ring_is_within_limits(end);
}

/* `bytes` satisfies ring_can_hold. Nothing shared is written until ring_publish. False
 * unless the frame is known to fit; ring_has_room then looks again. */
static inline bool ring_reserve(struct ring_end *end, uint32_t bytes, struct frame_space *space)
{
    struct ring_cell *cell = ring_cell(end, 0);
    *space = (struct frame_space){
        .header = cell->header, .payload = ring_place_payload(end, cell, bytes), .payload_bytes = bytes};
    return ring_is_within_limits(end);
}

static inline void ring_publish(struct ring_end *end, uint32_t bytes)
{
    struct ring_cell *cell = ring_cell(end, 0);
    cell->payload_bytes = bytes;
    end->bulk_bytes = end->bulk_bytes_after;
    atomic_store_explicit(&cell->sequence, ++end->cells, memory_order_release);
    __builtin_prefetch(ring_cell(end, RING_WRITE_AHEAD), 1);
    if (ring_needs_second_line(bytes))
        __builtin_prefetch((char *)ring_cell(end, RING_WRITE_AHEAD) + RING_LINE, 1);
}

/* The next frame, or NULL. */
static inline struct ring_cell *ring_peek(const struct ring_end *end)
{
    struct ring_cell *cell = ring_cell(end, 0);
    if (atomic_load_explicit(&cell->sequence, memory_order_acquire) != end->cells + 1)
        return NULL;
    __builtin_prefetch(ring_cell(end, RING_READ_AHEAD));
    if (ring_needs_second_line(cell->payload_bytes))
        __builtin_prefetch((char *)ring_cell(end, RING_READ_AHEAD) + RING_LINE);
    return cell;
}

/* Gives back the frame whose payload was placed last. */
static inline void ring_consume(struct ring_end *end)
{
    end->bulk_bytes = end->bulk_bytes_after;
    atomic_store_explicit(&end->ring->bulk_consumed, end->bulk_bytes, memory_order_release);
    atomic_store_explicit(&end->ring->cells_consumed, ++end->cells, memory_order_release);
}

/* A hint that the producer will write these bytes of the bulk area, counted from its position. */
static inline void ring_prefetch_bulk(const struct ring_end *end, uint32_t first, uint32_t bytes)
{
    for (uint32_t offset = first; offset < first + bytes; offset += RING_LINE)
        __builtin_prefetch(end->bulk + ((end->bulk_bytes + offset) & (end->bulk_size - 1)), 1);
}
