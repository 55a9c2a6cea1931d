/* Receives are always posted, and posted again as soon as their frames are delivered. Delivery never waits
 * for room to send, so two sides that flood each other both go on. */
#include "transport/fabric/fabric.h"

#include <errno.h>
#include <utlist.h>

/* A socket buffers what has no receive yet. So it needs only one, and that one can be aimed at an
 * attachment's place in time. An adapter would make the sender pause and try again. */
enum { SOCKET_RECEIVES = 1, ADAPTER_RECEIVES = 8 };

static void arrived(struct operation *operation, size_t bytes, bool succeeded)
{
    struct connection *connection = operation->connection;
    struct packet *packet = container_of(operation, struct packet, operation);
    if (!succeeded) {
        connection_break(connection);
        return;
    }
    packet->used = bytes;
    DL_DELETE(connection->receiver.posted, packet);
    DL_APPEND(connection->receiver.arrived, packet);
    fabric_mark_busy(connection);
}

static void post(struct connection *connection, struct packet *packet)
{
    size_t room = packet->attachment ? connection->receiver.attached_bytes : sizeof packet->bytes;
    DL_APPEND(connection->receiver.posted, packet);
    if (connection->state >= CONNECTION_BROKEN)
        return;
    ssize_t error = fi_recv(connection->endpoint, packet_start(packet), room, packet->registration.descriptor,
                            FI_ADDR_UNSPEC, &packet->operation);
    if (error)
        connection_fail(connection, (int)-error);
}

void receiver_start(struct connection *connection)
{
    int count = connection->fabric->provider.uses_sockets ? SOCKET_RECEIVES : ADAPTER_RECEIVES;
    for (int i = 0; i < count; i++)
        post(connection, packet_take(connection, arrived));
}

static bool deliver_record(struct connection *connection, const struct record *record)
{
    if (record->kind != RECORD_FRAME)
        return copier_receive(connection, record);
    if (record->attached_bytes && !connection->channel.zcopy_threshold)
        return false;
    connection->receiver.attached_bytes = record->attached_bytes;
    connection->fabric->events->received(&connection->channel, record->header, record + 1,
                                         record->payload_bytes);
    return true;
}

static bool may_deliver(const struct connection *connection)
{
    return !connection->receiver.garbled && connection->state < CONNECTION_REPORTED;
}

static void give_up(struct connection *connection)
{
    connection->receiver.garbled = true;
    connection_give_up(connection, EPROTO, "it sent a packet that is not valid");
}

static void aim_at_attachment(struct connection *connection, struct packet *packet)
{
    struct receiver *receiver = &connection->receiver;
    packet->attachment = connection->fabric->events->place(&connection->channel, receiver->attached_bytes);
    if (!packet->attachment)
        packet->attachment = receiver->spill = packet_take_spill(connection->fabric);
}

static void deliver_attachment(struct connection *connection, struct packet *packet)
{
    struct receiver *receiver = &connection->receiver;
    if (packet->used != receiver->attached_bytes)
        give_up(connection);
    if (may_deliver(connection))
        connection->fabric->events->zcopy_done(&connection->channel, packet->attachment, packet->used);
    packet_give_back_spill(connection->fabric, receiver->spill);
    packet->attachment = receiver->spill = NULL;
    receiver->attached_bytes = 0;
}

static void deliver_records(struct connection *connection, struct packet *packet)
{
    struct receiver *receiver = &connection->receiver;
    size_t offset = 0;
    while (offset < packet->used && may_deliver(connection)) {
        const struct record *record =
            record_parse(packet->bytes + offset, packet->used - offset, receiver->sequence++);
        if (!record || !deliver_record(connection, record)) {
            give_up(connection);
            return;
        }
        offset += record_size(record->payload_bytes);
    }
    if (unlikely(receiver->attached_bytes) && may_deliver(connection))
        aim_at_attachment(connection, packet);
}

void receiver_deliver(struct connection *connection)
{
    /* Handlers may harvest more, which waits for the next round: a flood must not keep poll from returning.
     */
    struct packet *packets = connection->receiver.arrived, *packet, *next;
    connection->receiver.arrived = NULL;
    DL_FOREACH_SAFE (packets, packet, next) {
        if (unlikely(packet->attachment))
            deliver_attachment(connection, packet);
        else
            deliver_records(connection, packet);
        post(connection, packet);
        connection->fabric->progressed = true;
    }
}
