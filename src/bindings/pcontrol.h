/* MPI_Pcontrol. Any thread may call. */
#pragma once

#include <mpi.h>

/* The standard gives the level a meaning only in a profiling library that replaces MPI_Pcontrol. */
static inline int profiling_control(int level)
{
    (void)level;
    return MPI_SUCCESS;
}
