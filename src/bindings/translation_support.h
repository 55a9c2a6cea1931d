/* What the translation of another ABI (mpich/) needs of this library, beyond the standard and
 * fortran_support.h. It is no public interface, and the two libraries must be of one release. Any thread may
 * call, without the global lock. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#pragma GCC visibility push(default)

/* What decides the lengths of arrays that must be converted before a call. They raise nothing, and fault
 * injection does not see them: for a handle that is not valid they return 0, and the call reports it. */
int MPIX_Private_count_peers(MPI_Comm comm);
int MPIX_Private_count_sources(MPI_Comm comm);
int MPIX_Private_count_destinations(MPI_Comm comm);
bool MPIX_Private_is_root(MPI_Comm comm, int root);

/* Raises an error that concerns no object, and returns the code that the function is to return. */
int MPIX_Private_raise(const char *function, int code, const char *explanation);

/* What a buffered message costs beyond its data. Call before MPI is initialized. */
void MPIX_Private_set_bsend_overhead(int bytes);

#pragma GCC visibility pop
