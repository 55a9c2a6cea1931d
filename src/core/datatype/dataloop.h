/* The form in which a datatype is packed, which MPICH calls a dataloop: nested loops over runs of contiguous
 * bytes, with no trace of types or bounds. A body never changes once built. It belongs to the datatype that
 * built it, and is shared by those derived from that one, which keep it alive. */
#pragma once

#include <mpi.h>
#include <stddef.h>

/* Walks recurse once for each level. */
enum { DATALOOP_MAX_DEPTH = 2048 };

/* `count` blocks of `size` bytes of data each. A count of 0 is the empty dataloop. */
struct dataloop {
    MPI_Count displacement; /* of the first byte of the packed form */
    MPI_Count count, stride, size;
    const struct dataloop_body *body; /* what a block holds; NULL for one run */
};

struct dataloop_run {
    MPI_Count displacement;
    MPI_Count start; /* in the body's packed form */
};

/* A sequence of parts, none of them empty. Displacements count from the first part. */
struct dataloop_body {
    size_t count;
    int depth;
    MPI_Count common_size;        /* of the parts, or 0 if they differ */
    const struct dataloop *loops; /* the parts; NULL if each is a plain run */
    struct dataloop_run runs[];   /* one for each part, and a last one that marks the end */
};
