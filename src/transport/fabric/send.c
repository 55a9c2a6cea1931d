/* A frame leaves as soon as it is committed, unless it is a small one deep in a burst: a system call costs a
 * hundred times as much as packing it, so those share a packet that leaves at the next flush or poll.
 *
 * Every packet asks for a completion. fi_inject would spare that, but when the socket is full the provider
 * queues an injected packet in this process's memory, and nothing tells when it has left. */
#include "transport/fabric/fabric.h"
#include "transport/fabric/socket.h"

#include <utlist.h>

enum {
    PACKET_LIMIT = 4, /* of one channel, waiting or posted */
    /* So many frames of a burst leave at once, so that a halo exchange overlaps with the computing after it.
     */
    BURST_PROMPT_FRAMES = 4,
    BURST_PAYLOAD_LIMIT = 2048,
};
#define BURST_GAP (20 * MICROSECOND)

void sender_fail(struct connection *connection)
{
    /* What the peer had sent may be unread still, so the channel is not given up at once. */
    connection->sender.failed = true;
    connection_drain(&connection->channel);
}

static void sent(struct operation *operation, UNUSED size_t bytes, bool succeeded)
{
    struct connection *connection = operation->connection;
    struct sender *sender = &connection->sender;
    struct packet *packet = container_of(operation, struct packet, operation);
    sender->attachments_sent += packet->attachment != NULL;
    if (!succeeded)
        sender_fail(connection);
    if (!sender->failed)
        connection->channel.frames_sent = packet->frames;
    packet_give_back(connection->fabric, &sender->posted, packet);
    sender->packets--;
}

static bool can_send(const struct connection *connection)
{
    return connection->state == CONNECTION_OPEN && !connection->sender.failed;
}

static bool holds_records(const struct sender *sender)
{
    return sender->waiting && sender->waiting->used > 0;
}

void sender_post(struct connection *connection)
{
    struct sender *sender = &connection->sender;
    while (holds_records(sender) && can_send(connection)) {
        struct packet *packet = sender->waiting;
        ssize_t error = fi_send(connection->endpoint, packet_start(packet), packet->used,
                                packet->registration.descriptor, FI_ADDR_UNSPEC, &packet->operation);
        if (error == -FI_EAGAIN) {
            fabric_mark_retrying(connection);
            return;
        }
        if (error) {
            connection_note_error(connection, (int)-error);
            sender_fail(connection);
            return;
        }
        DL_DELETE(sender->waiting, packet);
        DL_APPEND(sender->posted, packet);
        stall_watch(connection);
    }
}

static struct record *room_in_last_packet(const struct sender *sender, size_t payload_bytes)
{
    struct packet *last = sender->waiting ? sender->waiting->prev : NULL;
    if (!last || last->attachment || last->used + record_size(payload_bytes) > PACKET_BYTES)
        return NULL;
    return (struct record *)(last->bytes + last->used);
}

static struct record *room_in_new_packet(struct connection *connection)
{
    struct packet *packet = packet_take(connection, sent);
    DL_APPEND(connection->sender.waiting, packet);
    connection->sender.packets++;
    return (struct record *)packet->bytes;
}

static void seal(struct connection *connection, struct record *record, enum record_kind kind)
{
    struct sender *sender = &connection->sender;
    connection->channel.frames_committed += kind == RECORD_FRAME;
    sender->waiting->prev->frames = connection->channel.frames_committed;
    record->sequence = sender->sequence++;
    record->kind = kind;
    sender->waiting->prev->used += record_size(record->payload_bytes);
}

bool sender_reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    size_t bytes = wanted < RECORD_PAYLOAD_LIMIT ? wanted : RECORD_PAYLOAD_LIMIT;
    if (!can_send(connection))
        return false;
    struct record *record = room_in_last_packet(sender, bytes);
    if (!record) {
        sender_post(connection);
        if (sender->packets >= PACKET_LIMIT)
            fabric_harvest(connection->fabric);
        if (sender->packets >= PACKET_LIMIT)
            return false;
        record = room_in_new_packet(connection);
    }
    record->payload_bytes = (uint32_t)bytes;
    record->attached_bytes = 0;
    sender->reserved = record;
    *space = (struct frame_space){record->header, record + 1, bytes};
    return true;
}

void sender_commit(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    seal(connection, sender->reserved, RECORD_FRAME);
    if (sender->burst > 0) {
        int64_t now = clock_now();
        if (now - sender->last_commit > BURST_GAP)
            sender->burst = 0;
        sender->last_commit = now;
    }
    if (sender->burst == BURST_PROMPT_FRAMES && sender->reserved->payload_bytes <= BURST_PAYLOAD_LIMIT) {
        fabric_mark_busy(connection);
        return;
    }
    sender_post(connection);
    if (sender->burst < BURST_PROMPT_FRAMES)
        sender->burst++;
    fabric_harvest_sends(connection->fabric);
    sender->last_commit = clock_now();
}

void sender_attach(struct channel *channel, const void *buffer, size_t bytes, struct region *region)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    *region = (struct region){{[REGION_ATTACHMENT] = ++sender->attachments}};
    sender->reserved->attached_bytes = (uint32_t)bytes;
    seal(connection, sender->reserved, RECORD_FRAME);
    room_in_new_packet(connection);
    sender->waiting->prev->attachment = (void *)buffer;
    sender->waiting->prev->used = bytes;
    sender->waiting->prev->frames = channel->frames_committed;
    sender_post(connection);
    sender->last_commit = clock_now();
    fabric_harvest(connection->fabric); /* mostly the socket has taken it all */
}

void sender_send_record(struct connection *connection, enum record_kind kind, const struct pull *pull)
{
    struct record *record = room_in_last_packet(&connection->sender, 0);
    if (!record)
        record = room_in_new_packet(connection);
    *record = (struct record){.pull = pull ? *pull : (struct pull){0}};
    seal(connection, record, kind);
    sender_post(connection);
}

bool sender_flush(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    sender->burst = 0;
    sender_post(connection);
    return !holds_records(sender) && !sender->posted && !sender->failed;
}

/* An adapter reports a send only after its acknowledgement, so only a socket can have any outstanding. */
bool sender_is_acknowledged(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    if (!socket_has_unacknowledged(connection->socket)) {
        sender->awaited_since = 0;
        return true;
    }
    if (!sender->awaited_since)
        sender->awaited_since = clock_now();
    fabric_mark_retrying(connection);
    return false;
}
