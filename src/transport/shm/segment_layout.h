/* The layout of the memory that two processes share: a ring in each direction, and what each side publishes
 * beside its frames. A zeroed segment is ready for use. */
#pragma once

#include "transport/shm/ring.h"

enum { WAKE_FOR_FRAMES = 1, WAKE_FOR_ROOM = 2 };

/* A receiver's request that the sender copy a part of a region itself; see cma.c. */
struct cma_request {
    _Atomic uint64_t state;
    _Atomic uint64_t source;
    _Atomic uint64_t destination;
    _Atomic uint64_t bytes;
    _Atomic uint64_t cancellations; /* the sender's count when it registered the region */
};

struct shm_side {
    _Alignas(RING_APART) _Atomic uint32_t wake_for; /* set while it sleeps; the waker clears it */
    _Atomic bool is_reading; /* from its mapping the segment until just before it reads for the last time */
    _Atomic uint64_t cancellations; /* counts the regions that it deregistered before their get was done */
    _Alignas(RING_APART) struct cma_request copy;
};

/* The index of a side, and of the ring that it produces. */
enum shm_role { SHM_CONNECTOR, SHM_ACCEPTOR };

/* The bulk areas of the two rings follow. */
struct shm_segment {
    struct shm_side sides[2];
    struct ring rings[2];
};

/* The sizes that a bulk area may have. A producer gets a cache line back faster once it has left the
 * consumer's own cache, which a long ring sees to. Ranks that share a processor share that cache too, and are
 * better off staying in it. */
enum { LARGE_BULK = 512 * 1024, OVERSUBSCRIBED_BULK = 256 * 1024, SMALL_BULK = 64 * 1024 };

static inline size_t segment_bytes(uint32_t bulk_size)
{
    return sizeof(struct shm_segment) + 2 * (size_t)bulk_size;
}
