/* What the procedures in MPICH's Fortran modules do. The generator gives them the many names by which a
 * program that GNU Fortran has compiled calls them. Any thread may call. */
#pragma once

#include "bindings/fortran/array_descriptor.h"

/* The operators == and /= of every type of handle. */
static inline int handles_are_equal(const int *left, const int *right)
{
    return *left == *right;
}

static inline int handles_differ(const int *left, const int *right)
{
    return *left != *right;
}

static inline void return_size(int bytes, int *size, int *ierror)
{
    *size = bytes;
    if (ierror)
        *ierror = 0;
}

/* MPI_Sizeof of mpi_f08. That of the mpi module has a procedure for each size. */
static inline void find_element_size(const struct array_descriptor *variable, int *size, int *ierror)
{
    return_size((int)variable->element_bytes, size, ierror);
}
