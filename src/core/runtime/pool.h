/* A stock of freed objects of one size, which keeps malloc off the small-message path. It also keeps a stale
 * handle pointing at our own memory. Call from inside the gate. */
#pragma once

#include "base/compiler.h"
#include "base/memory.h"

#include <stdlib.h>

enum { POOL_CAPACITY = 256 };

struct pool {
    unsigned count;
    void *items[POOL_CAPACITY];
};

static inline void *pool_take(struct pool *pool, size_t bytes)
{
    return likely(pool->count) ? pool->items[--pool->count] : memory_allocate(bytes);
}

static inline void pool_give(struct pool *pool, void *item)
{
    if (likely(pool->count < POOL_CAPACITY))
        pool->items[pool->count++] = item;
    else
        free(item);
}
