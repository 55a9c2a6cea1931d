#include "bindings/mpich/statuses.h"

static void pack_hidden_fields(struct mpich_status *status, const MPI_Status *native)
{
    uint64_t bytes = (uint64_t)status_bytes(native);
    status->bytes_low = (unsigned)bytes;
    status->bytes_high_and_cancelled = (unsigned)(bytes >> 32) << 1 | status_cancelled(native);
}

void status_for_mpich(struct mpich_status *status, const MPI_Status *native)
{
    if (native->MPI_SOURCE != NOT_SET)
        status->source = rank_for_mpich(native->MPI_SOURCE);
    if (native->MPI_TAG != NOT_SET)
        status->tag = tag_for_mpich(native->MPI_TAG);
    if (native->MPI_ERROR != NOT_SET)
        status->error = result_for_mpich(native->MPI_ERROR);
    if (status_bytes(native) != NOT_SET)
        pack_hidden_fields(status, native);
}

void status_for_native(MPI_Status *native, const struct mpich_status *status)
{
    status_unpack(status, native);
    native->MPI_SOURCE = rank_for_native(status->source);
    native->MPI_TAG = tag_for_native(status->tag);
    native->MPI_ERROR = error_for_native(status->error);
}

MPI_Status *status_unpack(const struct mpich_status *status, MPI_Status *room)
{
    if (status_is_ignored(status))
        return NULL;
    room->MPI_SOURCE = status->source;
    room->MPI_TAG = status->tag;
    room->MPI_ERROR = status->error;
    status_set_bytes(room, (MPI_Count)(status->bytes_high_and_cancelled >> 1) << 32 | status->bytes_low);
    status_set_cancelled(room, status->bytes_high_and_cancelled & 1);
    return room;
}

void status_pack(struct mpich_status *status, const MPI_Status *native)
{
    status->source = native->MPI_SOURCE;
    status->tag = native->MPI_TAG;
    status->error = native->MPI_ERROR;
    pack_hidden_fields(status, native);
}
