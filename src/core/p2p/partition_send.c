#include "core/p2p/partition_send.h"

#include "core/datatype/pack.h"

static void on_failure_watch_complete(struct piece_transfer *watch)
{
    watch->operation->failure_watch = NULL;
    watch->operation->expects_more = false;
}

/* The threads that fill the partitions may give up after an error. So until all are ready a receive, which no
 * message matches, fails as a send would. */
static void start_failure_watch(struct partitioned *operation)
{
    struct envelope envelope = operation->transfer.envelope;
    envelope.source = SOURCE_OF_NO_MESSAGE;
    operation->failure_watch = piece_transfer_create(operation, on_failure_watch_complete);
    transfer_receive(&operation->failure_watch->transfer, &envelope,
                     &(struct buffer){NULL, 0, datatype_predefined(MPI_BYTE)});
    if (operation->failure_watch)
        transfer_allow_cancel(&operation->failure_watch->transfer);
}

static void send_announcement(struct partitioned *operation, const struct announcement *announcement,
                              size_t length, enum next_message next)
{
    struct envelope envelope = announcement_envelope(operation);
    if (transfer_send_now(&envelope, announcement, length))
        return;
    struct piece_transfer *piece = piece_transfer_create(operation, NULL);
    memcpy(&piece->announcement, announcement, length);
    transfer_send_in_series(
        &piece->transfer, &envelope,
        &(struct buffer){&piece->announcement, (MPI_Count)length, datatype_predefined(MPI_BYTE)}, next);
}

static void send_piece(struct partitioned *operation, MPI_Count first_element, MPI_Count count)
{
    const struct buffer *whole = &operation->buffer;
    struct announcement announcement;
    announcement.offset = first_element * whole->datatype->size;
    announcement.length = count * whole->datatype->size;
    announcement.total = partitioned_bytes(operation);
    size_t held = announcement.length <= ANNOUNCED_BYTES ? (size_t)announcement.length : 0;
    if (held)
        datatype_pack(whole->datatype, whole->address, announcement.offset, announcement.bytes, held);
    enum next_message next = operation->unready ? NEXT_MESSAGE_LATER : NEXT_MESSAGE_NONE;
    bool is_whole = announcement.length <= ANNOUNCED_BYTES;
    send_announcement(operation, &announcement, ANNOUNCEMENT_HEADER_BYTES + held,
                      is_whole ? next : NEXT_MESSAGE_AT_ONCE);
    if (is_whole)
        return;
    struct buffer elements = partitioned_elements(operation, first_element, count);
    transfer_send_in_series(&piece_transfer_create(operation, NULL)->transfer, &operation->transfer.envelope,
                            &elements, next);
}

void partition_send_start(struct partitioned *operation)
{
    partitioned_hold(operation);
    operation->expects_more = operation->unready;
    if (operation->unready)
        start_failure_watch(operation);
    else
        send_piece(operation, 0, 0);
    partitioned_let_go(operation);
}

void partition_send_ready(struct partitioned *operation, int first, int count)
{
    /* A send that has failed sends no more, and its wait reports that. */
    if (!operation->expects_more)
        return;
    partitioned_hold(operation);
    /* The receiver counts bytes, so a send with none makes one announcement. */
    if (partitioned_bytes(operation) || !operation->unready)
        send_piece(operation, first * operation->partition_count, count * operation->partition_count);
    if (!operation->unready && operation->failure_watch)
        transfer_cancel(&operation->failure_watch->transfer);
    partitioned_let_go(operation);
}
