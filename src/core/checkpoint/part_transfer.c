#include "core/checkpoint/part_transfer.h"

#include "base/memory.h"
#include "core/checkpoint/shared_error.h"
#include "core/coll/begin_end.h"

void part_transfers_add(struct part_transfers *transfers, struct part_transfer transfer)
{
    transfers->list = memory_resize(transfers->list, transfers->count + 1, sizeof *transfers->list);
    transfers->list[transfers->count++] = transfer;
}

static int open_slots(const struct comm *comm, struct part_transfers *transfers, uint64_t id,
                      uint64_t spared_id)
{
    int error = MPI_SUCCESS;
    for (size_t i = 0; i < transfers->count && !error; i++) {
        struct part_transfer *transfer = &transfers->list[i];
        if (transfer->sender == comm->rank)
            error = store_open_for_reading(transfer->part, id, &transfer->slot);
        else
            error = store_open_for_writing(transfer->part, spared_id, transfer->bytes, &transfer->slot);
    }
    return error;
}

static struct buffer buffer_of_size(struct part_transfer *transfer)
{
    return buffer_of_bytes(&transfer->bytes, sizeof transfer->bytes);
}

static struct buffer buffer_of_part(struct part_transfer *transfer)
{
    return buffer_of_bytes(transfer->slot->part, (MPI_Count)transfer->bytes);
}

static int exchange(struct comm *comm, struct part_transfers *transfers,
                    struct buffer (*buffer_of)(struct part_transfer *transfer))
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_LOCAL_GROUP, &coll_blocking);
    for (size_t i = 0; i < transfers->count; i++) {
        struct part_transfer *transfer = &transfers->list[i];
        if (transfer->sender == comm->rank)
            schedule_send(schedule, transfer->receiver, buffer_of(transfer));
        else
            schedule_receive(schedule, transfer->sender, buffer_of(transfer));
    }
    return coll_end(schedule, &coll_blocking);
}

int part_transfer_send_sizes(struct comm *comm, struct part_transfers *transfers)
{
    return exchange(comm, transfers, buffer_of_size);
}

int part_transfer_run(struct comm *comm, struct part_transfers *transfers, uint64_t id, uint64_t spared_id,
                      int error)
{
    if (!transfers->exist)
        return shared_error(comm, error);
    error = shared_error(comm, error ? error : open_slots(comm, transfers, id, spared_id));
    if (error)
        return error;
    error = exchange(comm, transfers, buffer_of_part);
    for (size_t i = 0; i < transfers->count && !error; i++)
        if (transfers->list[i].receiver == comm->rank)
            store_seal(transfers->list[i].slot);
    return shared_error(comm, error);
}
