/* Lists the contiguous runs of bytes that a datatype covers, as file access needs. Any thread may call. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

struct datatype;

/* Calls `visit` for each run of adjacent bytes in the bytes [offset, offset + length) of the packed form, in
 * its order, until it returns false. Displacements count from the buffer. Returns whether every call returned
 * true. */
typedef bool datatype_visitor(void *context, MPI_Count displacement, MPI_Count length);
bool datatype_visit_runs(const struct datatype *datatype, MPI_Count offset, MPI_Count length,
                         datatype_visitor *visit, void *context);
