/* A stock of freed objects of one size, which keeps malloc off the small-message path. It also keeps a stale
 * handle pointing at our own memory. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "base/memory.h"

#include <stdlib.h>

enum { FREE_LIST_CAPACITY = 256 };

struct free_list {
    unsigned count;
    void *items[FREE_LIST_CAPACITY];
};

static inline void *free_list_take(struct free_list *pool, size_t bytes)
{
    return likely(pool->count) ? pool->items[--pool->count] : memory_allocate(bytes);
}

static inline void free_list_put(struct free_list *pool, void *item)
{
    if (likely(pool->count < FREE_LIST_CAPACITY))
        pool->items[pool->count++] = item;
    else
        free(item);
}

static inline void free_list_clear(struct free_list *list)
{
    while (list->count)
        free(list->items[--list->count]);
}
