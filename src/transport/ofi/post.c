/* Every packet asks for a completion. fi_inject would spare that, but when the socket is full the provider
 * queues an injected packet in this process's memory, and nothing tells when it has left. */
#include "transport/ofi/post.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/packet_pool.h"

#include <string.h>
#include <utlist.h>

/* So few of one connection's packets are with libfabric at a time, because on FI_EP_RDM all peers share its
 * queue, and a peer that is stopped would fill that. */
enum { TCP_DATA_LIMIT = 4, DATA_LIMIT = 8, CONTROL_LIMIT = 4, PROBE_ROUNDS_TO_ABANDON = 2 };

static unsigned data_limit(const struct ofi_connection *connection)
{
    return connection->ofi->provider.kind->uses_tcp ? TCP_DATA_LIMIT : DATA_LIMIT;
}

bool post_has_room(const struct ofi_connection *connection)
{
    const struct ofi_sender *sender = &connection->sender;
    return !sender->first_unsent ||
           sender->replay.end - sender->first_unsent->replay.sequence < data_limit(connection);
}

void post_seal(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    struct ofi_packet *packet = sender->open;
    if (!post_has_open_records(sender)) {
        if (packet)
            packet_give_back(connection->ofi, packet);
        sender->open = NULL;
        return;
    }
    /* One that was opened for a burst may have got only a frame or two, and a window holds a thousand. */
    if (likely(!packet->payload))
        packet = packet_shrink(connection->ofi, packet);
    /* An adapter pins all of a packet. Otherwise only the pages that it has reached take room. */
    uint32_t bytes = connection->ofi->provider.kind->uses_adapter ? packet->capacity : packet->used;
    if (unlikely(packet->payload))
        bytes += packet->payload->used;
    packet->frames = connection->channel.frames_committed;
    replay_append(&sender->replay, &packet->replay, bytes);
    connection->ofi->kept_bytes += bytes;
    if (!sender->first_unsent)
        sender->first_unsent = packet;
    sender->open = NULL;
}

/* Completions */

/* They may come in any order. */
static void note_left(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_sender *sender = &connection->sender;
    packet->has_left = true;
    while (sender->first_unsent && sender->first_unsent->has_left) {
        connection->channel.frames_sent = sender->first_unsent->frames;
        sender->first_unsent = packet_of_replay(sender->first_unsent->replay.next);
    }
}

/* A zero-copy payload is copied too, in case it has to be replayed. But that happens after it has left, while
 * the peer reads it. To keep the owner's buffer instead would make each such send wait for its receiver. */
static void return_buffer(struct ofi_connection *connection, struct ofi_packet *payload)
{
    if (!payload->borrowed)
        return;
    if (!payload->is_unwanted && !connection_is_over(connection))
        memcpy(payload->bytes, payload->borrowed, payload->used);
    payload->borrowed = NULL;
    connection->sender.zcopy_returned++;
}

static void remove_from_posted(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_sender *sender = &connection->sender;
    DL_DELETE(sender->posted, packet);
    if (packet->is_payload || packet_header(packet)->kind == PACKET_DATA)
        sender->posted_data--;
    else
        sender->posted_control--;
}

static bool has_more_to_post(const struct ofi_sender *sender)
{
    return sender->replay.next_to_send || sender->open || sender->owes_ack || sender->owes_probe ||
           sender->owes_answer;
}

static void on_sent(struct ofi_transport *ofi, struct ofi_operation *operation, UNUSED size_t bytes,
                    int error)
{
    struct ofi_connection *connection = operation->connection;
    struct ofi_packet *packet = packet_of(operation);
    packet->is_posted = false;
    if (likely(connection)) {
        remove_from_posted(connection, packet);
        if (unlikely(packet->is_payload))
            return_buffer(connection, packet);
        if (unlikely(error))
            link_fail_sending(connection, error);
        else if (!packet->is_unwanted && !packet->payload)
            note_left(connection, packet->leader ? packet->leader : packet);
        if (unlikely(has_more_to_post(&connection->sender)))
            busy_list_add(connection);
        ofi->progressed |= packet->is_payload || packet_header(packet)->kind == PACKET_DATA;
    }
    if (packet->is_unwanted)
        packet_give_back(ofi, packet);
}

/* Posting */

static COLD void note_refusal(struct ofi_connection *connection, ssize_t result)
{
    if (result == -FI_EAGAIN)
        watch_retry_soon(connection);
    else
        link_fail_sending(connection, (int)-result);
}

static ssize_t post_message(struct ofi_connection *connection, struct ofi_packet *packet)
{
    packet->operation.connection = connection;
    packet->operation.complete = on_sent;
    ssize_t result = fi_send(connection->link.endpoint, packet_start(packet), packet->used,
                             packet->descriptor, connection->link.destination, &packet->operation);
    if (unlikely(result))
        return result;
    packet->is_posted = true;
    DL_APPEND(connection->sender.posted, packet);
    connection->sender.blocked_since = 0;
    return 0;
}

/* Every packet carries the latest acknowledgement. */
static bool post_with_header(struct ofi_connection *connection, struct ofi_packet *packet,
                             enum packet_kind kind, uint32_t sequence, bool wants_ack)
{
    struct packet_header *header = packet_header(packet);
    /* A request goes to a process that has not yet proved anything. */
    header->token = kind == PACKET_REQUEST ? 0 : connection->handshake.token;
    header->sequence = sequence;
    header->ack = connection->receiver.replay.expected;
    header->zcopy_bytes = packet->payload ? packet->payload->used : 0;
    header->kind = kind;
    header->wants_ack = wants_ack;
    ssize_t result = post_message(connection, packet);
    if (unlikely(result))
        note_refusal(connection, result);
    else
        connection->sender.owes_ack = false;
    return result == 0;
}

static bool post_data(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_sender *sender = &connection->sender;
    bool asks = replay_should_ask(&sender->replay) || ofi->kept_bytes > ofi->provider.send_budget / 2;
    if (!post_with_header(connection, packet, PACKET_DATA, packet->replay.sequence, asks))
        return false;
    sender->posted_data++;
    replay_note_sent(&sender->replay, asks);
    watch_start(connection);
    if (likely(!packet->payload))
        return true;
    /* Nothing may come between the two, so there is no trying again on this link. */
    ssize_t result = post_message(connection, packet->payload);
    if (result)
        link_fail_sending(connection, (int)-result);
    else
        sender->posted_data++;
    return result == 0;
}

static bool post_unnumbered(struct ofi_connection *connection, enum packet_kind kind, uint32_t number,
                            const void *body, size_t bytes)
{
    if (connection->sender.posted_control >= CONTROL_LIMIT)
        return false;
    struct ofi_packet *packet = packet_take(connection->ofi, sizeof(struct packet_header) + bytes);
    packet->used = (uint32_t)(sizeof(struct packet_header) + bytes);
    packet->is_unwanted = true;
    if (bytes)
        memcpy(packet_header(packet) + 1, body, bytes);
    if (!post_with_header(connection, packet, kind, number, false)) {
        packet_give_back(connection->ofi, packet);
        return false;
    }
    connection->sender.posted_control++;
    return true;
}

bool post_control(struct ofi_connection *connection, enum packet_kind kind, const void *body, size_t bytes)
{
    return post_unnumbered(connection, kind, 0, body, bytes);
}

static COLD void post_probe(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    if (post_unnumbered(connection, PACKET_PROBE, sender->replay.next_probe, NULL, 0)) {
        replay_probe(&sender->replay);
        sender->owes_probe = false;
    }
}

void post_waiting(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    if (unlikely(sender->owes_probe) && connection_can_send(connection))
        post_probe(connection);
    while (connection_can_send(connection) && sender->posted_data < data_limit(connection)) {
        if (!sender->replay.next_to_send && post_has_open_records(sender))
            post_seal(connection);
        struct ofi_packet *packet = packet_of_replay(replay_next(&sender->replay));
        if (!packet || !post_data(connection, packet))
            return;
    }
}

void post_ack(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    enum packet_kind kind = sender->owes_answer ? PACKET_PROBE_ANSWER : PACKET_ACK;
    if (connection_can_send(connection) &&
        post_unnumbered(connection, kind, sender->probe_to_answer, NULL, 0))
        sender->owes_answer = false;
}

void post_ask_for_ack(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    if (sender->owes_probe || replay_is_probing(&sender->replay) || !replay_awaits_ack(&sender->replay))
        return;
    sender->owes_probe = true;
    busy_list_add(connection);
}

/* Acknowledgements and replays */

static void discard(struct ofi_transport *ofi, struct ofi_packet *packet)
{
    packet->is_unwanted = true;
    if (!packet->is_posted)
        packet_give_back(ofi, packet);
}

static void discard_numbered(struct ofi_transport *ofi, struct ofi_packet *packet)
{
    ofi->kept_bytes -= packet->replay.bytes;
    if (unlikely(packet->payload))
        discard(ofi, packet->payload);
    discard(ofi, packet);
}

/* On FI_EP_RDM a send cannot be cancelled, and may never complete. */
static void abandon_posted(struct ofi_connection *connection, struct ofi_packet *packet)
{
    remove_from_posted(connection, packet);
    packet->operation.connection = NULL;
    packet->is_unwanted = true;
}

void post_note_peer_polling(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    watch_note_peer_polling(connection);
    struct ofi_sender *sender = &connection->sender;
    bool is_stuck = sender->posted_control == CONTROL_LIMIT && !connection->ofi->provider.kind->is_connected;
    if (is_stuck && sender->probe_rounds_abandoned < PROBE_ROUNDS_TO_ABANDON) {
        sender->probe_rounds_abandoned++;
        struct ofi_packet *packet, *next;
        DL_FOREACH_SAFE (sender->posted, packet, next)
            if (packet->is_unwanted)
                abandon_posted(connection, packet);
    }
    connection->sender.owes_ack = true;
    busy_list_add(connection);
}

bool post_on_ack(struct ofi_connection *connection, uint32_t ack)
{
    struct ofi_sender *sender = &connection->sender;
    if (unlikely(!replay_is_valid_ack(&sender->replay, ack)))
        return false;
    while (sequence_precedes(sender->replay.acknowledged, ack)) {
        struct ofi_packet *packet = packet_of_replay(sender->replay.kept);
        note_left(connection, packet);
        sender->frames_acknowledged = packet->frames;
        replay_release(&sender->replay, ack);
        if (unlikely(packet->is_posted) && !connection->ofi->provider.kind->is_connected)
            abandon_posted(connection, packet);
        discard_numbered(connection->ofi, packet);
        connection->ofi->progressed = true;
    }
    return true;
}

static void replace_with_copy(struct ofi_connection *connection, struct ofi_packet *packet)
{
    struct ofi_sender *sender = &connection->sender;
    struct ofi_packet *copy = packet_take(connection->ofi, packet->used);
    memcpy(copy->bytes, packet->bytes, packet->used);
    copy->used = packet->used;
    copy->frames = packet->frames;
    copy->has_left = packet->has_left;
    replay_replace(&sender->replay, &packet->replay, &copy->replay);
    if (sender->first_unsent == packet)
        sender->first_unsent = copy;
}

void post_on_probe_answer(struct ofi_connection *connection, uint32_t probe)
{
    connection->sender.probe_rounds_abandoned = 0;
    if (!replay_on_answer(&connection->sender.replay, probe))
        return;
    /* On FI_EP_MSG there is a replay only over a new link, which has no numbered packet yet. */
    struct ofi_packet *packet, *next;
    DL_FOREACH_SAFE (connection->sender.posted, packet, next) {
        if (packet->is_payload || packet->payload) {
            link_fail_sending(connection, FI_EIO);
            return;
        }
        if (!packet->is_unwanted)
            replace_with_copy(connection, packet);
        abandon_posted(connection, packet);
    }
}

void post_on_link_closed(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    while (sender->posted)
        on_sent(connection->ofi, &sender->posted->operation, 0, FI_ECANCELED);
    for (struct replay_packet *kept = sender->replay.kept; kept; kept = kept->next)
        if (packet_of_replay(kept)->payload)
            return_buffer(connection, packet_of_replay(kept)->payload);
    sender->owes_answer = false;
    sender->owes_probe = replay_awaits_ack(&sender->replay) || replay_is_probing(&sender->replay);
    if (sender->owes_probe)
        replay_suspend(&sender->replay);
}

void post_abandon(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    post_seal(connection);
    struct replay_packet *kept, *next;
    DL_FOREACH_SAFE (sender->replay.kept, kept, next)
        discard_numbered(connection->ofi, packet_of_replay(kept));
    while (sender->posted)
        abandon_posted(connection, sender->posted);
}
