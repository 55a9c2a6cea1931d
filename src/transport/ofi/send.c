/* A frame leaves as soon as it is committed, unless it is a small one deep in a burst: a system call costs a
 * hundred times as much as packing it, so those share a packet that leaves at the next flush or poll.
 *
 * Every packet asks for a completion. fi_inject would spare that, but when the socket is full the provider
 * queues an injected packet in this process's memory, and nothing tells when it has left. */
#include "transport/ofi/send.h"

#include "base/clock.h"
#include "transport/ofi/ack_timeout.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/tcp_status.h"
#include "transport/ofi/wire_format.h"

#include <assert.h>
#include <utlist.h>

enum {
    PACKET_LIMIT = 4, /* of one channel, waiting or posted */
    /* So many frames of a burst leave at once, so that a halo exchange overlaps with the computing after it.
     */
    BURST_PROMPT_FRAMES = 4,
    BURST_PAYLOAD_LIMIT = 2048,
};
#define BURST_GAP (20 * MICROSECOND)

static void on_sent(struct ofi_operation *operation, UNUSED size_t bytes, bool succeeded)
{
    struct ofi_connection *connection = operation->connection;
    struct ofi_sender *sender = &connection->sender;
    struct ofi_packet *packet = container_of(operation, struct ofi_packet, operation);
    if (packet->zcopy_payload)
        sender->zcopy_sent++;
    if (!succeeded)
        connection_fail_sending(connection);
    if (!sender->failed)
        connection->channel.frames_sent = packet->frames;
    packet_give_back(connection->ofi, &sender->posted, packet);
    assert(sender->packets > 0);
    sender->packets--;
}

static bool can_send(const struct ofi_connection *connection)
{
    return connection->state == CONNECTION_OPEN && !connection->sender.failed;
}

static bool holds_records(const struct ofi_sender *sender)
{
    return sender->waiting && sender->waiting->used > 0;
}

void sender_post(struct ofi_connection *connection)
{
    struct ofi_sender *sender = &connection->sender;
    while (holds_records(sender) && can_send(connection)) {
        struct ofi_packet *packet = sender->waiting;
        ssize_t error = fi_send(connection->endpoint, packet_start(packet), packet->used,
                                packet->registration.descriptor, FI_ADDR_UNSPEC, &packet->operation);
        if (error == -FI_EAGAIN) {
            busy_list_add_retrying(connection);
            return;
        }
        if (error) {
            connection_note_error(connection, (int)-error);
            connection_fail_sending(connection);
            return;
        }
        DL_DELETE(sender->waiting, packet);
        DL_APPEND(sender->posted, packet);
        ack_timeout_watch(connection);
    }
}

static struct ofi_record *room_in_last_packet(const struct ofi_sender *sender, size_t payload_bytes)
{
    struct ofi_packet *last = sender->waiting ? sender->waiting->prev : NULL;
    if (!last || last->zcopy_payload || last->used + record_size(payload_bytes) > PACKET_BYTES)
        return NULL;
    return (struct ofi_record *)(last->bytes + last->used);
}

static struct ofi_record *room_in_new_packet(struct ofi_connection *connection)
{
    struct ofi_packet *packet = packet_take(connection, on_sent);
    DL_APPEND(connection->sender.waiting, packet);
    connection->sender.packets++;
    return (struct ofi_record *)packet->bytes;
}

/* Numbers the record, which is the last of the last waiting packet, and counts it into that packet. */
static void seal(struct ofi_connection *connection, struct ofi_record *record, enum record_kind kind)
{
    struct ofi_sender *sender = &connection->sender;
    if (kind == RECORD_FRAME)
        connection->channel.frames_committed++;
    sender->waiting->prev->frames = connection->channel.frames_committed;
    record->sequence = sender->sequence++;
    record->kind = kind;
    sender->waiting->prev->used += record_size(record->payload_bytes);
}

bool sender_reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    size_t bytes = wanted < RECORD_PAYLOAD_LIMIT ? wanted : RECORD_PAYLOAD_LIMIT;
    if (!can_send(connection))
        return false;
    struct ofi_record *record = room_in_last_packet(sender, bytes);
    if (!record) {
        sender_post(connection);
        if (sender->packets >= PACKET_LIMIT)
            cq_poll(connection->ofi);
        if (sender->packets >= PACKET_LIMIT)
            return false;
        record = room_in_new_packet(connection);
    }
    record->payload_bytes = (uint32_t)bytes;
    record->zcopy_bytes = 0;
    sender->reserved = record;
    *space = (struct frame_space){.header = record->header, .payload = record + 1, .payload_bytes = bytes};
    return true;
}

void sender_commit(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    seal(connection, sender->reserved, RECORD_FRAME);
    if (sender->burst > 0) {
        int64_t now = clock_now();
        if (now - sender->last_commit > BURST_GAP)
            sender->burst = 0;
        sender->last_commit = now;
    }
    if (sender->burst == BURST_PROMPT_FRAMES && sender->reserved->payload_bytes <= BURST_PAYLOAD_LIMIT) {
        busy_list_add(connection);
        return;
    }
    sender_post(connection);
    if (sender->burst < BURST_PROMPT_FRAMES)
        sender->burst++;
    cq_poll_sends(connection->ofi);
    sender->last_commit = clock_now();
}

void sender_commit_zcopy(struct channel *channel, const void *buffer, size_t bytes,
                         struct channel_region *region)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    *region = (struct channel_region){{[REGION_ZCOPY] = ++sender->zcopy_committed}};
    sender->reserved->zcopy_bytes = (uint32_t)bytes;
    seal(connection, sender->reserved, RECORD_FRAME);
    room_in_new_packet(connection);
    struct ofi_packet *packet = sender->waiting->prev;
    packet->zcopy_payload = (void *)buffer;
    packet->used = bytes;
    packet->frames = channel->frames_committed;
    sender_post(connection);
    sender->last_commit = clock_now();
    cq_poll(connection->ofi); /* mostly the socket has taken it all */
}

void sender_send_record(struct ofi_connection *connection, enum record_kind kind,
                        const struct ofi_get_request *request)
{
    struct ofi_record *record = room_in_last_packet(&connection->sender, 0);
    if (!record)
        record = room_in_new_packet(connection);
    *record = (struct ofi_record){.request = request ? *request : (struct ofi_get_request){0}};
    seal(connection, record, kind);
    sender_post(connection);
}

bool sender_flush(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    sender->burst = 0;
    sender_post(connection);
    return !holds_records(sender) && !sender->posted && !sender->failed;
}

/* An adapter reports a send only after its acknowledgement, so only a socket can have any outstanding. */
bool sender_is_acknowledged(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    if (!tcp_has_unacknowledged(connection->socket)) {
        sender->awaited_since = 0;
        return true;
    }
    if (!sender->awaited_since)
        sender->awaited_since = clock_now();
    busy_list_add_retrying(connection);
    return false;
}
