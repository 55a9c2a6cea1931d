#include "core/checkpoint/part_transfer.h"

#include "base/memory.h"
#include "core/checkpoint/shared_error.h"
#include "core/coll/begin_end.h"

static int open_slots(const struct comm *comm, const struct part_transfer *transfers, uint64_t id,
                      uint64_t spared_id, struct slot **slots)
{
    int error = MPI_SUCCESS;
    for (int rank = 0; rank < comm->size && !error; rank++) {
        const struct part_transfer *transfer = &transfers[rank];
        if (transfer->bytes && transfer->sender == comm->rank)
            error = store_open_for_reading(rank, id, &slots[rank]);
        if (transfer->bytes && transfer->receiver == comm->rank)
            error = store_open_for_writing(rank, spared_id, transfer->bytes, &slots[rank]);
    }
    return error;
}

static int exchange(struct comm *comm, const struct part_transfer *transfers, struct slot *const *slots)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_LOCAL_GROUP, &coll_blocking);
    for (int rank = 0; rank < comm->size; rank++) {
        if (!slots[rank])
            continue;
        struct buffer buffer = buffer_of_bytes(slots[rank]->part, (MPI_Count)transfers[rank].bytes);
        if (transfers[rank].sender == comm->rank)
            schedule_send(schedule, transfers[rank].receiver, buffer);
        else
            schedule_receive(schedule, transfers[rank].sender, buffer);
    }
    return coll_end(schedule, &coll_blocking);
}

int part_transfer_run(struct comm *comm, const struct part_transfer *transfers, uint64_t id,
                      uint64_t spared_id, int error)
{
    bool has_transfer = false;
    for (int rank = 0; rank < comm->size; rank++)
        has_transfer |= transfers[rank].bytes > 0;
    if (!has_transfer)
        return shared_error(comm, error);

    struct slot **slots = memory_zeroed((size_t)comm->size, sizeof(struct slot *));
    error = shared_error(comm, error ? error : open_slots(comm, transfers, id, spared_id, slots));
    if (!error) {
        error = exchange(comm, transfers, slots);
        for (int rank = 0; rank < comm->size && !error; rank++)
            if (slots[rank] && transfers[rank].receiver == comm->rank)
                store_seal(slots[rank]);
        error = shared_error(comm, error);
    }
    free(slots);
    return error;
}
