/* Walks a range of a datatype's packed form, and hands its runs to a walker in batches that suit tight loops.
 * Addresses are integers because a buffer may be MPI_BOTTOM. Any thread may call this. */
#pragma once

#include "core/datatype/datatype.h"

/* `count` blocks, `stride` bytes apart. */
struct blocks {
    uintptr_t address;
    size_t count;
    uintptr_t stride;
};

struct walker {
    /* Each block is one run of `size` bytes. */
    void (*strided)(struct walker *walker, const struct blocks *blocks, size_t size);
    /* Each block is the plain runs [first, end) of a body. */
    void (*listed)(struct walker *walker, const struct blocks *blocks, const struct body *body, size_t first,
                   size_t end);
    bool stopped;
};

void walk(struct walker *walker, const struct datatype *datatype, uintptr_t buffer, MPI_Count offset,
          MPI_Count length);

static inline void *walk_pointer(uintptr_t address)
{
    return (void *)address;
}

/* Where the data of a dense datatype's buffer begin. */
static inline void *walk_dense_start(const struct datatype *datatype, const void *buffer)
{
    return walk_pointer((uintptr_t)buffer + (uintptr_t)datatype->true_lower_bound);
}
