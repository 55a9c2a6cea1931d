/* Finds how much of a datatype's data lie close together, so that one access can cover them and their gaps.
 * Evenly spaced runs take constant time. Any thread may call. */
#pragma once

#include <mpi.h>

struct datatype;

struct datatype_span {
    MPI_Count displacement, length; /* from the buffer; with the gaps */
    MPI_Count bytes;                /* of data */
};

/* Takes runs from the bytes [offset, offset + length) of the packed form, for as long as they ascend, leave
 * no wider gap than this, and span no more than this. It takes the first run whatever its length. */
struct datatype_span datatype_find_span(const struct datatype *datatype, MPI_Count offset, MPI_Count length,
                                        MPI_Count widest_gap, MPI_Count greatest_length);
