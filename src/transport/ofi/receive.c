/* Receives are always posted, and posted again as soon as their frames are delivered. Delivery never waits
 * for room to send, so two sides that flood each other both go on. */
#include "transport/ofi/receive.h"

#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_table.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/post.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

/* Posting */

static void add_arrival(struct ofi_connection *connection, struct ofi_packet *packet)
{
    DL_APPEND(connection->receiver.arrived, packet);
    busy_list_add(connection);
}

static void on_arrived(struct ofi_transport *ofi, struct ofi_operation *operation, size_t bytes, int error)
{
    struct ofi_connection *connection = operation->connection;
    struct ofi_packet *packet = packet_of(operation);
    connection->receiver.posted = NULL;
    packet->used = (uint32_t)bytes;
    if (likely(!error)) {
        add_arrival(connection, packet);
        return;
    }
    packet_give_back(ofi, packet);
    link_end(connection, error);
}

static struct ofi_packet *take_for_payload(struct ofi_connection *connection)
{
    const struct ofi_receiver *receiver = &connection->receiver;
    void *place = receiver->wants_next_payload ? receiver->zcopy_place : NULL;
    struct ofi_packet *packet = packet_take(connection->ofi, place ? 0 : receiver->next_payload_bytes);
    packet->borrowed = place;
    packet->is_payload = true;
    packet->is_unwanted = !receiver->wants_next_payload;
    return packet;
}

void receiver_post(struct ofi_connection *connection)
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_receiver *receiver = &connection->receiver;
    bool can_receive = connection->link.state >= LINK_ACCEPTING && connection->link.state <= LINK_FAILING;
    if (ofi->provider.shared_receives || receiver->posted || receiver->arrived || !can_receive ||
        connection->has_ended)
        return;
    size_t room = receiver->next_payload_bytes ? receiver->next_payload_bytes : PACKET_BYTES;
    struct ofi_packet *packet =
        unlikely(receiver->next_payload_bytes) ? take_for_payload(connection) : packet_take(ofi, room);
    packet->operation.connection = connection;
    packet->operation.complete = on_arrived;
    packet->link_generation = connection->link.generation;
    ssize_t result = fi_recv(connection->link.endpoint, packet_start(packet), room, packet->descriptor,
                             FI_ADDR_UNSPEC, &packet->operation);
    if (likely(result == 0)) {
        receiver->posted = packet;
        receiver->next_payload_bytes = 0;
        return;
    }
    packet_give_back(ofi, packet);
    if (result == -FI_EAGAIN)
        busy_list_add_retrying(connection);
    else
        link_end(connection, (int)-result);
}

/* Anyone can send to FI_EP_RDM, so what has no connection's token is dropped in silence. An error does not
 * tell whose message was lost; its sender finds that out. */
static void on_arrived_shared(struct ofi_transport *ofi, struct ofi_operation *operation, size_t bytes,
                              int error)
{
    struct ofi_packet *packet = packet_of(operation);
    const struct packet_header *header = error ? NULL : packet_header_parse(packet->bytes, bytes);
    struct ofi_connection *connection = header ? connection_with_token(ofi, header->token) : NULL;
    ofi->shared_receives_posted--;
    packet->used = (uint32_t)bytes;
    if (likely(connection))
        add_arrival(connection, packet);
    else if (header && header->kind == PACKET_REQUEST && !ofi->provider.kind->is_connected)
        DL_APPEND(ofi->requests, packet);
    else
        packet_give_back(ofi, packet);
}

void receiver_post_shared(struct ofi_transport *ofi)
{
    struct ofi_provider *provider = &ofi->provider;
    while (provider->shared_receives && ofi->shared_receives_posted < provider->shared_receive_count) {
        struct ofi_packet *packet = packet_take(ofi, PACKET_BYTES);
        packet->operation.connection = NULL;
        packet->operation.complete = on_arrived_shared;
        ssize_t result = fi_recv(provider->shared_receives, packet->bytes, PACKET_BYTES, packet->descriptor,
                                 FI_ADDR_UNSPEC, &packet->operation);
        if (unlikely(result)) {
            packet_give_back(ofi, packet);
            if (result != -FI_EAGAIN)
                provider_exit("post a receive", (int)-result, 0);
            return;
        }
        ofi->shared_receives_posted++;
    }
}

void receiver_replace_shared(struct ofi_connection *connection)
{
    struct ofi_provider *provider = &connection->ofi->provider;
    bool is_needed = !connection->receiver.peer_has_closed && !connection->ofi->is_exiting;
    if (is_needed && provider->shared_receive_count < provider->shared_receive_limit)
        provider->shared_receive_count++;
}

/* Delivering */

static void give_up(struct ofi_connection *connection)
{
    connection->receiver.is_corrupt = true;
    connection_give_up(connection, EPROTO, "it sent a packet that is not valid");
}

static bool may_deliver(const struct ofi_connection *connection)
{
    return connection_raises_events(connection) && !connection->receiver.is_corrupt;
}

bool receiver_read_address(const struct ofi_connection *connection, const struct ofi_record *record,
                           struct fabric_address *address)
{
    if (record->payload_bytes != connection->ofi->provider.main.address.length)
        return false;
    *address = (struct fabric_address){.length = record->payload_bytes};
    memcpy(address->bytes, record + 1, address->length);
    return true;
}

static COLD bool take_other_record(struct ofi_connection *connection, const struct ofi_record *record)
{
    if (record->kind == RECORD_ADDRESS)
        return receiver_read_address(connection, record, &connection->peer_address);
    if (record->kind != RECORD_CLOSE)
        return !may_deliver(connection) || connection->ofi->links->on_get_record(connection, record);
    /* The peer may linger until it has heard that its frames have arrived. */
    post_ack(connection);
    connection->receiver.peer_has_closed = true;
    connection_end(connection);
    return true;
}

static void deliver_records(struct ofi_connection *connection, struct ofi_packet *packet)
{
    connection->ofi->progressed = true;
    for (size_t offset = sizeof(struct packet_header); offset < packet->used;) {
        const struct ofi_record *record = record_parse(packet->bytes + offset, packet->used - offset);
        if (unlikely(!record || (record->kind != RECORD_FRAME && !take_other_record(connection, record)))) {
            give_up(connection);
            return;
        }
        if (record->kind == RECORD_FRAME && may_deliver(connection))
            connection->ofi->events->received(&connection->channel, record->header, record + 1,
                                              record->payload_bytes);
        offset += record_size(record->payload_bytes);
    }
}

/* The packet counts as taken in only with its payload. So if the link breaks between the two, both come
 * again. */
static void take_packet_with_payload(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_receiver *receiver = &connection->receiver;
    const struct packet_header *header = packet_header(packet);
    bool is_expected = header->sequence == receiver->replay.expected;
    if (is_expected && !receiver->zcopy_bytes) {
        receiver->zcopy_bytes = header->zcopy_bytes;
        deliver_records(connection, packet);
        void *place = may_deliver(connection)
                          ? connection->ofi->events->place(&connection->channel, header->zcopy_bytes)
                          : NULL;
        receiver->zcopy_place = may_deliver(connection) ? place : NULL;
    }
    if (is_expected && receiver->zcopy_bytes != header->zcopy_bytes) {
        give_up(connection);
    } else if (packet->link_generation == connection->link.generation) {
        receiver->next_payload_bytes = header->zcopy_bytes;
        receiver->wants_next_payload = is_expected;
    }
}

static void take_payload(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_receiver *receiver = &connection->receiver;
    if (packet->is_unwanted)
        return;
    if (packet->used != receiver->zcopy_bytes)
        give_up(connection);
    receiver->zcopy_bytes = 0;
    receiver->zcopy_place = NULL;
    replay_advance(&receiver->replay);
    connection->ofi->progressed = true;
    if (may_deliver(connection))
        connection->ofi->events->zcopy_done(&connection->channel, packet_start(packet), packet->used);
}

/* Returns whether the packet is held for later. A connection with its own receive gets nothing early, but for
 * what will be replayed anyway. */
static bool take_data(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct replay_receiver *replay = &connection->receiver.replay;
    const struct packet_header *header = packet_header(packet);
    bool is_shared = connection->ofi->provider.shared_receives;
    bool wants_ack = header->wants_ack;
    if (unlikely(header->zcopy_bytes)) {
        if (is_shared)
            give_up(connection);
        else
            take_packet_with_payload(connection, packet);
    } else if (unlikely(header->sequence != replay->expected)) {
        if (is_shared && replay_hold(replay, &packet->replay, header->sequence))
            return true;
        wants_ack = true;
    } else {
        /* First, so that what a handler sends acknowledges this packet. */
        struct ofi_packet *held = packet_of_replay(replay_advance(replay));
        deliver_records(connection, packet);
        while (unlikely(held)) {
            struct ofi_packet *next = packet_of_replay(replay_advance(replay));
            wants_ack |= packet_header(held)->wants_ack;
            deliver_records(connection, held);
            packet_give_back(connection->ofi, held);
            held = next;
        }
    }
    connection->sender.owes_ack |= wants_ack;
    return false;
}

static COLD void take_refusal(struct ofi_connection *connection, struct ofi_packet *packet)
{
    enum refusal_reason reason = handshake_read_refusal(&connection->handshake, packet_header(packet) + 1,
                                                        packet->used - sizeof(struct packet_header));
    if (connection->link.has_been_up)
        return;
    if (reason == REFUSAL_FINAL) {
        connection->link.error = ECONNREFUSED;
        connection_fail(connection);
    } else if (reason == REFUSAL_STALE) {
        connection->link.owes_request = true;
    }
}

/* Returns whether the packet is held for later. */
static bool take_packet(struct ofi_connection *connection, struct ofi_packet *packet)
{
    const struct packet_header *header = packet_header_parse(packet->bytes, packet->used);
    if (unlikely(!header || header->token != connection->handshake.token ||
                 !post_on_ack(connection, header->ack))) {
        give_up(connection);
        return false;
    }
    if (unlikely(header->kind == PACKET_REFUSAL)) {
        take_refusal(connection, packet);
        return false;
    }
    /* On FI_EP_RDM the token is the listener's proof, so any other packet accepts the request. */
    if (unlikely(!connection->link.has_been_up) && !connection->ofi->provider.kind->is_connected) {
        connection->link.state = LINK_UP;
        connection->link.has_been_up = connection->ofi->progressed = true;
    }
    if (likely(header->kind == PACKET_DATA))
        return take_data(connection, packet);
    if (header->kind == PACKET_PROBE) {
        connection->sender.owes_answer = true;
        connection->sender.probe_to_answer = header->sequence;
    } else if (header->kind == PACKET_PROBE_ANSWER) {
        post_on_probe_answer(connection, header->sequence);
    }
    return false;
}

bool receiver_deliver(struct ofi_connection *connection)
{
    /* Handlers may read more completions, which waits for the next round: a flood must not keep poll from
     * returning. */
    struct ofi_packet *packets = connection->receiver.arrived;
    struct ofi_packet *packet, *next;
    connection->receiver.arrived = NULL;
    DL_FOREACH_SAFE (packets, packet, next) {
        bool is_held = false;
        connection->receiver.packets_heard++;
        if (unlikely(packet->is_payload))
            take_payload(connection, packet);
        else if (likely(!connection->receiver.is_corrupt))
            is_held = take_packet(connection, packet);
        if (!is_held)
            packet_give_back(connection->ofi, packet);
    }
    return packets != NULL;
}

void receiver_on_link_closed(struct ofi_connection *connection)
{
    struct ofi_receiver *receiver = &connection->receiver;
    if (receiver->posted)
        packet_give_back(connection->ofi, receiver->posted);
    receiver->posted = NULL;
    receiver->next_payload_bytes = 0;
}

void receiver_free(struct ofi_connection *connection)
{
    struct replay_packet *held, *next;
    DL_FOREACH_SAFE (connection->receiver.replay.held, held, next)
        packet_give_back(connection->ofi, packet_of_replay(held));
    packet_give_back_all(connection->ofi, &connection->receiver.arrived);
}
