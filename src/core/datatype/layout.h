/* The flattened form of a datatype: nested loops over runs of bytes, with no trace of types or bounds. A body
 * never changes once built. It belongs to the datatype that built it, and is shared by those derived from
 * that one, which keep it alive. */
#pragma once

#include <mpi.h>
#include <stddef.h>

/* Walks recurse once for each level. */
enum { LAYOUT_DEPTH_LIMIT = 2048 };

/* `count` blocks of `size` bytes of data each. A count of 0 is the empty layout. */
struct loop {
    MPI_Count displacement; /* of the first byte of the packed form */
    MPI_Count count, stride, size;
    const struct body *body; /* what a block holds; NULL for one run */
};

struct rank_range {
    MPI_Count displacement;
    MPI_Count start; /* in the body's packed form */
};

/* A sequence of parts, none of them empty. Displacements count from the first part. */
struct body {
    size_t count;
    int depth;
    MPI_Count common_size;    /* of the parts, or 0 if they differ */
    const struct loop *loops; /* the parts; NULL if each is a plain run */
    struct rank_range runs[]; /* one for each part, and a last one that marks the end */
};
