/* The standard's functions on a status. Any thread may call them. */
#pragma once

#include "core/datatype/datatype.h"
#include "core/progress/request.h"

static inline int status_copy_field(int *to, int value)
{
    *to = value;
    return MPI_SUCCESS;
}

static inline int status_mark_cancelled(MPI_Status *status, int cancelled)
{
    status_set_cancelled(status, cancelled);
    return MPI_SUCCESS;
}

static inline int status_get_count(const MPI_Status *status, const struct datatype *datatype,
                                   MPI_Count *count)
{
    MPI_Count bytes = status_bytes(status);
    if (!datatype->size)
        *count = bytes ? MPI_UNDEFINED : 0;
    else
        *count = bytes % datatype->size ? MPI_UNDEFINED : bytes / datatype->size;
    return MPI_SUCCESS;
}
