/* MPI_Dims_create: of all ways to factor a number, the one whose largest and smallest factors are closest. Of
 * equals, it takes the one whose smaller factors are largest, as MPICH does. */
#pragma once

#include "core/comm/comm.h"

int dimensions_create(int nodes, int count, int *dims);
