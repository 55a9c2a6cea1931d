/* Converts statuses between MPICH's ABI and the native one. Any thread may call. */
#pragma once

#include "bindings/mpich/constants.h"
#include "core/progress/status_fields.h"

struct mpich_status {
    unsigned bytes_low;
    unsigned bytes_high_and_cancelled; /* the lowest bit says whether it was cancelled */
    int source, tag, error;
};

static inline bool status_is_ignored(const struct mpich_status *status)
{
    return (uintptr_t)status <= MPICH_STATUS_IGNORE;
}

/* For a status that the native function fills. A field that it leaves alone must stay as the user has it, and
 * is not read, since it may be uninitialized. Returns `room`, or MPI_STATUS_IGNORE. */
static inline MPI_Status *status_prepare(const struct mpich_status *status, MPI_Status *room)
{
    if (status_is_ignored(status))
        return MPI_STATUS_IGNORE;
    room->MPI_SOURCE = room->MPI_TAG = room->MPI_ERROR = NOT_SET;
    status_set_bytes(room, NOT_SET);
    return room;
}

/* Passes on the fields that have been set since status_prepare. */
void status_for_mpich(struct mpich_status *status, const MPI_Status *native);
/* Converts every field. */
void status_for_native(MPI_Status *native, const struct mpich_status *status);

/* For the functions that only get or set a field. The source, tag and error keep MPICH's values, which is
 * what those functions are given and return. The first returns `room`, or NULL if there is no status. */
MPI_Status *status_unpack(const struct mpich_status *status, MPI_Status *room);
void status_pack(struct mpich_status *status, const MPI_Status *native);
