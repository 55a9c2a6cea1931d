/* Receives are always posted, and posted again as soon as their frames are delivered. Delivery never waits
 * for room to send, so two sides that flood each other both go on. */
#include "transport/fabric/fabric.h"

#include <utlist.h>

/* A socket buffers what has no receive yet; an adapter makes the sender pause and try again. */
enum { SOCKET_RECEIVES = 2, ADAPTER_RECEIVES = 8 };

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
    DL_APPEND(connection->receiver.posted, packet);
    if (connection->state < CONNECTION_BROKEN &&
        fi_recv(connection->endpoint, packet->bytes, sizeof packet->bytes, packet->registration.descriptor,
                FI_ADDR_UNSPEC, &packet->operation))
        connection_break(connection);
}

void receiver_start(struct connection *connection)
{
    int count = connection->fabric->provider.uses_sockets ? SOCKET_RECEIVES : ADAPTER_RECEIVES;
    for (int i = 0; i < count; i++) {
        struct packet *packet = packet_take(connection, arrived);
        if (packet)
            post(connection, packet);
        else
            connection_break(connection);
    }
}

static bool deliver_record(struct connection *connection, const struct record *record)
{
    if (record->kind != RECORD_FRAME)
        return copier_receive(connection, record);
    connection->fabric->events->received(&connection->channel, record->header, record + 1,
                                         record->payload_bytes);
    return true;
}

static void deliver_packet(struct connection *connection, const struct packet *packet)
{
    struct receiver *receiver = &connection->receiver;
    size_t offset = 0;
    while (offset < packet->used && !receiver->garbled && connection->state < CONNECTION_REPORTED) {
        const struct record *record =
            record_parse(packet->bytes + offset, packet->used - offset, receiver->sequence++);
        if (!record || !deliver_record(connection, record)) {
            receiver->garbled = true;
            connection_break(connection);
            return;
        }
        offset += record_size(record->payload_bytes);
    }
}

void receiver_deliver(struct connection *connection)
{
    /* Handlers may harvest more, which waits for the next round: a flood must not keep poll from returning.
     */
    struct packet *packets = connection->receiver.arrived, *packet, *next;
    connection->receiver.arrived = NULL;
    DL_FOREACH_SAFE (packets, packet, next) {
        deliver_packet(connection, packet);
        post(connection, packet);
        connection->fabric->progressed = true;
    }
}
