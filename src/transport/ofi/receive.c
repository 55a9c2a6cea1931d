/* Receives are always posted, and posted again as soon as their frames are delivered. Delivery never waits
 * for room to send, so two sides that flood each other both go on. */
#include "transport/ofi/receive.h"

#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/rdma.h"
#include "transport/ofi/wire_format.h"

#include <errno.h>
#include <utlist.h>

/* A socket buffers what has no receive yet. So it needs only one, and that one can be aimed at a zero-copy
 * payload's destination in time. An adapter would make the sender pause and try again. */
enum { SOCKET_RECEIVES = 1, ADAPTER_RECEIVES = 8 };

static void on_arrived(struct ofi_operation *operation, size_t bytes, bool succeeded)
{
    struct ofi_connection *connection = operation->connection;
    struct ofi_packet *packet = container_of(operation, struct ofi_packet, operation);
    if (!succeeded) {
        connection_break(connection);
        return;
    }
    packet->used = bytes;
    DL_DELETE(connection->receiver.posted, packet);
    DL_APPEND(connection->receiver.arrived, packet);
    busy_list_add(connection);
}

static void post(struct ofi_connection *connection, struct ofi_packet *packet)
{
    size_t room = packet->zcopy_payload ? connection->receiver.zcopy_bytes : sizeof packet->bytes;
    DL_APPEND(connection->receiver.posted, packet);
    if (connection->state >= CONNECTION_BROKEN)
        return;
    ssize_t error = fi_recv(connection->endpoint, packet_start(packet), room, packet->registration.descriptor,
                            FI_ADDR_UNSPEC, &packet->operation);
    if (error)
        connection_fail(connection, (int)-error);
}

void receiver_start(struct ofi_connection *connection)
{
    int count = connection->ofi->provider.uses_sockets ? SOCKET_RECEIVES : ADAPTER_RECEIVES;
    for (int i = 0; i < count; i++)
        post(connection, packet_take(connection, on_arrived));
}

static bool deliver_record(struct ofi_connection *connection, const struct ofi_record *record)
{
    if (record->kind != RECORD_FRAME)
        return rdma_on_record(connection, record);
    if (record->zcopy_bytes && !connection->channel.zcopy_threshold)
        return false;
    connection->receiver.zcopy_bytes = record->zcopy_bytes;
    connection->ofi->events->received(&connection->channel, record->header, record + 1,
                                      record->payload_bytes);
    return true;
}

static bool may_deliver(const struct ofi_connection *connection)
{
    return !connection->receiver.is_corrupt && connection->state < CONNECTION_REPORTED;
}

static void give_up(struct ofi_connection *connection)
{
    connection->receiver.is_corrupt = true;
    connection_give_up(connection, EPROTO, "it sent a packet that is not valid");
}

static void choose_zcopy_destination(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_receiver *receiver = &connection->receiver;
    packet->zcopy_payload = connection->ofi->events->place(&connection->channel, receiver->zcopy_bytes);
    if (!packet->zcopy_payload) {
        receiver->bounce_buffer = packet_take_bounce_buffer(connection->ofi);
        packet->zcopy_payload = receiver->bounce_buffer;
    }
}

static void deliver_zcopy(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_receiver *receiver = &connection->receiver;
    if (packet->used != receiver->zcopy_bytes)
        give_up(connection);
    if (may_deliver(connection))
        connection->ofi->events->zcopy_done(&connection->channel, packet->zcopy_payload, packet->used);
    packet_give_back_bounce_buffer(connection->ofi, receiver->bounce_buffer);
    packet->zcopy_payload = receiver->bounce_buffer = NULL;
    receiver->zcopy_bytes = 0;
}

static void deliver_records(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_receiver *receiver = &connection->receiver;
    size_t offset = 0;
    while (offset < packet->used && may_deliver(connection)) {
        const struct ofi_record *record =
            record_parse(packet->bytes + offset, packet->used - offset, receiver->sequence++);
        if (!record || !deliver_record(connection, record)) {
            give_up(connection);
            return;
        }
        offset += record_size(record->payload_bytes);
    }
    if (unlikely(receiver->zcopy_bytes) && may_deliver(connection))
        choose_zcopy_destination(connection, packet);
}

void receiver_deliver(struct ofi_connection *connection)
{
    /* Handlers may read more completions, which waits for the next round: a flood must not keep poll from
     * returning.
     */
    struct ofi_packet *packets = connection->receiver.arrived;
    struct ofi_packet *packet;
    struct ofi_packet *next;
    connection->receiver.arrived = NULL;
    DL_FOREACH_SAFE (packets, packet, next) {
        if (unlikely(packet->zcopy_payload))
            deliver_zcopy(connection, packet);
        else
            deliver_records(connection, packet);
        post(connection, packet);
        connection->ofi->progressed = true;
    }
}
