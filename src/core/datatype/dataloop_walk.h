/* Walks a range of a datatype's packed form, and hands its runs to a walker in batches that suit tight loops.
 * Addresses are integers because a buffer may be MPI_BOTTOM. Any thread may call this. */
#pragma once

#include "core/datatype/datatype.h"

/* `count` blocks, `stride` bytes apart. */
struct strided_blocks {
    uintptr_t address;
    size_t count;
    uintptr_t stride;
};

struct walker {
    /* Each block is one run of `size` bytes. */
    void (*strided)(struct walker *walker, const struct strided_blocks *blocks, size_t size);
    /* Each block is the plain runs [first, end) of a body. */
    void (*listed)(struct walker *walker, const struct strided_blocks *blocks,
                   const struct dataloop_body *body, size_t first, size_t end);
    bool stopped;
};

/* Walks the bytes [offset, offset + length) of the packed form of the elements at `buffer`. */
void dataloop_walk(struct walker *walker, const struct datatype *datatype, uintptr_t buffer, MPI_Count offset,
                   MPI_Count length);

static inline void *address_to_pointer(uintptr_t address)
{
    return (void *)address;
}

/* Where the data of a dense datatype's buffer begin. */
static inline void *dense_data_start(const struct datatype *datatype, const void *buffer)
{
    return address_to_pointer((uintptr_t)buffer + (uintptr_t)datatype->true_lower_bound);
}
