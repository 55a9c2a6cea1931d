/* A view of a user's array of counts or displacements, which holds ints, or 64-bit values in the large-count
 * forms. It borrows the array. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

struct counts {
    const void *values;
    bool wide;
};

static inline MPI_Count counts_at(struct counts counts, MPI_Count index)
{
    return counts.wide ? ((const MPI_Count *)counts.values)[index] : ((const int *)counts.values)[index];
}
