#include "core/p2p/partition_receive.h"

#include "core/datatype/pack.h"

static MPI_Count partition_bytes(const struct partitioned *operation)
{
    return operation->partition_count * operation->buffer.datatype->size;
}

bool partition_receive_has(const struct partitioned *operation, int partition)
{
    return partition_bytes(operation) && operation->arrived_bytes[partition] == partition_bytes(operation);
}

static void count_arrival(struct partitioned *operation, MPI_Count offset, MPI_Count length)
{
    operation->transfer.request.bytes += length;
    for (MPI_Count each = partition_bytes(operation), end = offset + length; offset < end;) {
        MPI_Count rest_of_partition = each - offset % each;
        MPI_Count part = end - offset < rest_of_partition ? end - offset : rest_of_partition;
        operation->arrived_bytes[offset / each] += part;
        offset += part;
    }
}

/* How many of these bytes the buffer has room for. */
static MPI_Count fitting(const struct partitioned *operation, MPI_Count offset, MPI_Count length)
{
    MPI_Count room = offset < partitioned_bytes(operation) ? partitioned_bytes(operation) - offset : 0;
    return length < room ? length : room;
}

static void unpack(struct partitioned *operation, MPI_Count offset, const void *bytes, MPI_Count length)
{
    if (length)
        datatype_unpack(operation->buffer.datatype, operation->buffer.address, offset, bytes, (size_t)length);
}

static void unpack_in_place(struct transfer *transfer, MPI_Count offset, const void *bytes, size_t length)
{
    struct piece_transfer *piece = container_of(transfer, struct piece_transfer, transfer);
    unpack(piece->operation, piece->announcement.offset + offset, bytes, (MPI_Count)length);
}

static void on_bytes_received(struct piece_transfer *piece)
{
    int error = piece->transfer.request.error;
    if (!error || error == MPI_ERR_TRUNCATE)
        count_arrival(piece->operation, piece->announcement.offset, piece->announcement.length);
}

/* A piece may begin or end inside an element, if the sender has another datatype. */
static void receive_bytes(struct partitioned *operation, MPI_Count offset, MPI_Count length)
{
    struct piece_transfer *piece = piece_transfer_create(operation, on_bytes_received);
    piece->announcement.offset = offset;
    piece->announcement.length = length;
    MPI_Count size = operation->buffer.datatype->size;
    if (length && offset % size == 0 && length % size == 0) {
        struct buffer elements = partitioned_elements(operation, offset / size, length / size);
        transfer_receive(&piece->transfer, &operation->transfer.envelope, &elements);
    } else {
        transfer_receive_into(&piece->transfer, &operation->transfer.envelope, length, unpack_in_place);
    }
}

static void on_announcement(struct piece_transfer *piece)
{
    struct partitioned *operation = piece->operation;
    const struct announcement *announcement = &piece->announcement;
    operation->awaits_announcement = false;
    if (!operation->expects_more || piece->transfer.request.error) {
        operation->expects_more = false;
        return;
    }
    operation->total_bytes = announcement->total;
    operation->announced_bytes += announcement->length;
    operation->expects_more = operation->announced_bytes < announcement->total;
    MPI_Count length = fitting(operation, announcement->offset, announcement->length);
    if (length < announcement->length && !operation->error)
        operation->error = MPI_ERR_TRUNCATE;
    if (announcement->length > ANNOUNCED_BYTES) {
        receive_bytes(operation, announcement->offset, length);
    } else {
        unpack(operation, announcement->offset, announcement->bytes, length);
        count_arrival(operation, announcement->offset, length);
    }
}

static void receive_announcements(struct partitioned *operation)
{
    struct envelope envelope = announcement_envelope(operation);
    while (operation->expects_more && !operation->awaits_announcement) {
        struct piece_transfer *piece = piece_transfer_create(operation, on_announcement);
        operation->awaits_announcement = true;
        transfer_receive(&piece->transfer, &envelope,
                         &(struct buffer){&piece->announcement, sizeof piece->announcement,
                                          datatype_predefined(MPI_BYTE)});
    }
}

void partition_receive_start(struct partitioned *operation)
{
    partitioned_hold(operation);
    memset(operation->arrived_bytes, 0, (size_t)operation->partitions * sizeof *operation->arrived_bytes);
    operation->announced_bytes = operation->total_bytes = 0;
    operation->expects_more = true;
    operation->resume = receive_announcements;
    operation->transfer.request.tag = operation->transfer.envelope.tag;
    partitioned_let_go(operation);
}
