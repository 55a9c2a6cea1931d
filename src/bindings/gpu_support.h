/* How programs ask MPICH and Open MPI whether a buffer may be in a GPU's memory. Here it may not, so they
 * copy it to the host first. Any thread may call these. */
#pragma once

#include "core/runtime/error_detail.h"

#include <mpi.h>
#include <stdbool.h>

static inline int gpu_is_supported(void)
{
    return false;
}

static inline int gpu_query_support(int type, int *is_supported)
{
    if (type != MPIX_GPU_SUPPORT_CUDA && type != MPIX_GPU_SUPPORT_ZE && type != MPIX_GPU_SUPPORT_HIP)
        return error_detail(MPI_ERR_ARG, "gpu_type is %d, which is no MPIX_GPU_SUPPORT_ constant", type);
    *is_supported = gpu_is_supported();
    return MPI_SUCCESS;
}
