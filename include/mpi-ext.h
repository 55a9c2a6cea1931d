/* Programs written for other MPI libraries look here for the fault-tolerance extensions. Exeunt declares
 * them in mpi.h. */
#ifndef EXEUNT_MPI_EXT_H
#define EXEUNT_MPI_EXT_H

#include "mpi.h"

/* Buffers cannot be in the memory of a GPU. */
#define MPIX_CUDA_AWARE_SUPPORT 0
#define MPIX_ROCM_AWARE_SUPPORT 0

#endif
