/* The hidden fields of a status. Any thread may call. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <string.h>

enum { STATUS_BYTES = 0, STATUS_CANCELLED = 2 };

static inline void status_set_bytes(MPI_Status *status, MPI_Count bytes)
{
    memcpy(&status->MPI_internal[STATUS_BYTES], &bytes, sizeof bytes);
}

static inline MPI_Count status_bytes(const MPI_Status *status)
{
    MPI_Count bytes;
    memcpy(&bytes, &status->MPI_internal[STATUS_BYTES], sizeof bytes);
    return bytes;
}

static inline void status_set_cancelled(MPI_Status *status, bool cancelled)
{
    status->MPI_internal[STATUS_CANCELLED] = cancelled;
}

static inline bool status_cancelled(const MPI_Status *status)
{
    return status->MPI_internal[STATUS_CANCELLED];
}
