/* The layout of a process's segment: the one memfd that holds all that it sends within its host, and that
 * each of its peers maps. A zeroed segment is ready for use.
 *
 * No word here is a lock, and none stays in a state that only its last writer could end. So a process that is
 * killed or stopped at any instruction holds up its own pairs alone. */
#pragma once

#include "transport/channel.h"

#include <stdatomic.h>

enum { CACHE_LINE_BYTES = 64, SEGMENT_PAGE_BYTES = 4096 };
/* Processors load cache lines in pairs, so what different processes write is kept two lines apart. */
enum { LINES_APART = 2 * CACHE_LINE_BYTES };

enum { CELL_INLINE_BYTES = LINES_APART - sizeof(uint64_t) - FRAME_HEADER_BYTES };

/* One frame. The first 24 bytes of a small payload are in the same cache line as the tag. */
struct cell {
    _Alignas(LINES_APART) _Atomic uint64_t tag; /* see ring.h */
    unsigned char header[FRAME_HEADER_BYTES];
    union {
        unsigned char payload[CELL_INLINE_BYTES];
        uint32_t bulk_offset; /* of a longer one */
    };
};

/* A receiver's request that the sender copy a part of a region itself; see cma.c. */
struct cma_request {
    _Atomic uint64_t state;
    _Atomic uint64_t source;
    _Atomic uint64_t destination;
    _Atomic uint64_t bytes;
    _Atomic uint64_t cancellations; /* the sender's count when it registered the region */
    _Atomic int64_t made_at;
};

/* What the two ends of a ring tell each other beside its frames. The segment's owner is the producer. Both
 * read the first line at every frame, and seldom write it. */
struct ring_control {
    /* Written by the consumer. */
    _Alignas(LINES_APART) _Atomic bool is_polled; /* so a frame needs no doorbell */
    _Atomic bool has_answered;                    /* its own handshake is on its way */
    _Atomic bool is_reading;                      /* until just before it reads for the last time */
    _Atomic bool is_released;                     /* it will never touch the ring or this again */

    /* Written by the producer. */
    _Atomic bool wants_room; /* the consumer clears it, and wakes the producer */
    _Atomic bool is_closed;
    _Atomic uint64_t cancellations; /* counts the regions that it deregistered before their get was done */

    _Alignas(LINES_APART) _Atomic uint32_t consumed; /* frames, modulo 2^32 */
    _Alignas(CACHE_LINE_BYTES) struct cma_request copy;
};

/* A segment has room for a number of rings, its capacity, which is a multiple of CAPACITY_STEP. */
enum { MIN_CAPACITY = 1024, MAX_CAPACITY = 16384, CAPACITY_STEP = 128 };
/* Each ring has its first cells for certain, and borrows the others from a number that all share. */
enum { RING_MIN_CELLS = 2, SHARED_CELLS = 4096 };
enum { BULK_BYTES = 1280 * 1024 };
enum { DOORBELL_BITS = 64 }; /* of a word */

struct segment_header {
    /* A bit for each of the owner's pairs, which the peer sets when there is something to look at. Then it
     * sets the bit of that word, modulo DOORBELL_BITS, in the summary. */
    _Alignas(SEGMENT_PAGE_BYTES) _Atomic uint64_t doorbell_summary;
    _Atomic uint64_t doorbell[MAX_CAPACITY / DOORBELL_BITS];
    /* Numbers the owner's present sleep. 0 while it is awake, or once a wake-up has been sent. */
    _Alignas(LINES_APART) _Atomic uint64_t sleep;
};

/* The cells follow the controls. */
struct segment {
    struct segment_header header;
    unsigned char slot_area[TRANSPORT_SLOT_AREA_BYTES];
    unsigned char bulk[BULK_BYTES];
    struct ring_control controls[];
};

static inline uint32_t segment_cell_count(uint32_t capacity)
{
    return capacity * RING_MIN_CELLS + SHARED_CELLS;
}

static inline struct cell *segment_cells(struct segment *segment, uint32_t capacity)
{
    return (struct cell *)&segment->controls[capacity];
}

static inline size_t segment_bytes(uint32_t capacity)
{
    return sizeof(struct segment) + capacity * sizeof(struct ring_control) +
           segment_cell_count(capacity) * sizeof(struct cell);
}
