/* A frame leaves as soon as it is committed, unless it is a small one deep in a burst: a system call costs a
 * hundred times as much as packing it, so those share a packet that leaves at the next flush or poll. */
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
/* Making sure that bytes have left takes system calls, so it waits for a pause in the traffic. */
#define CONFIRMATION_DELAY (40 * MICROSECOND)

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
    packet_give_back(connection->fabric, &sender->posted, packet);
    sender->packets--;
    if (!succeeded)
        sender_fail(connection);
}

static bool can_send(const struct connection *connection)
{
    return connection->state == CONNECTION_OPEN && !connection->sender.failed;
}

static bool holds_records(const struct sender *sender)
{
    return sender->waiting && sender->waiting->used > 0;
}

/* An injected packet costs no completion. */
static bool may_inject(const struct connection *connection, const struct packet *packet)
{
    const struct provider *provider = &connection->fabric->provider;
    return connection->socket >= 0 && !connection->sender.posted && !packet->attachment &&
           packet->used <= provider->info->tx_attr->inject_size;
}

static void post_waiting(struct connection *connection)
{
    struct sender *sender = &connection->sender;
    while (holds_records(sender) && can_send(connection)) {
        struct packet *packet = sender->waiting;
        bool injects = may_inject(connection, packet);
        ssize_t error = injects
                            ? fi_inject(connection->endpoint, packet->bytes, packet->used, FI_ADDR_UNSPEC)
                            : fi_send(connection->endpoint, packet_start(packet), packet->used,
                                      packet->registration.descriptor, FI_ADDR_UNSPEC, &packet->operation);
        if (error == -FI_EAGAIN) {
            fabric_mark_retrying(connection);
            return;
        }
        if (error) {
            sender_fail(connection);
            return;
        }
        if (injects) {
            packet_give_back(connection->fabric, &sender->waiting, packet);
            sender->packets--;
        } else {
            DL_DELETE(sender->waiting, packet);
            DL_APPEND(sender->posted, packet);
        }
        sender->unconfirmed = true;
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
    if (!packet) {
        sender_fail(connection);
        return NULL;
    }
    DL_APPEND(connection->sender.waiting, packet);
    connection->sender.packets++;
    return (struct record *)packet->bytes;
}

static void seal(struct sender *sender, struct record *record, enum record_kind kind)
{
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
        post_waiting(connection);
        if (sender->packets >= PACKET_LIMIT)
            fabric_harvest(connection->fabric);
        if (sender->packets >= PACKET_LIMIT || !(record = room_in_new_packet(connection)))
            return false;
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
    seal(sender, sender->reserved, RECORD_FRAME);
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
    post_waiting(connection);
    if (sender->burst < BURST_PROMPT_FRAMES)
        sender->burst++;
    sender->last_commit = clock_now();
}

void sender_attach(struct channel *channel, const void *buffer, size_t bytes, struct region *region)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    *region = (struct region){{[REGION_ATTACHMENT] = ++sender->attachments}};
    sender->reserved->attached_bytes = (uint32_t)bytes;
    seal(sender, sender->reserved, RECORD_FRAME);
    if (!room_in_new_packet(connection))
        return;
    sender->waiting->prev->attachment = (void *)buffer;
    sender->waiting->prev->used = bytes;
    post_waiting(connection);
    sender->last_commit = clock_now();
    fabric_harvest(connection->fabric); /* mostly the socket has taken it all */
}

void sender_send_record(struct connection *connection, enum record_kind kind, const struct pull *pull)
{
    struct record *record = room_in_last_packet(&connection->sender, 0);
    if (!record && !(record = room_in_new_packet(connection)))
        return;
    *record = (struct record){.pull = pull ? *pull : (struct pull){0}};
    seal(&connection->sender, record, kind);
    post_waiting(connection);
}

static bool has_left_the_host(struct connection *connection)
{
    struct sender *sender = &connection->sender;
    if (sender->unconfirmed) {
        if (clock_now() - sender->last_commit < CONFIRMATION_DELAY)
            return false;
        /* This also makes the provider write what it holds, until the socket is full. */
        fabric_harvest(connection->fabric);
        if (sender->posted || socket_has_unsent(connection->socket))
            return false;
    }
    sender->unconfirmed = false;
    sender->awaited_since = 0;
    return true;
}

bool sender_flush(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    struct sender *sender = &connection->sender;
    sender->burst = 0;
    post_waiting(connection);
    if (holds_records(sender) || sender->failed || sender->awaited_since)
        return false;
    if (has_left_the_host(connection))
        return true;
    sender->awaited_since = clock_now();
    fabric_mark_retrying(connection);
    return false;
}

void sender_serve(struct connection *connection)
{
    struct sender *sender = &connection->sender;
    post_waiting(connection);
    if (!sender->awaited_since || !can_send(connection))
        return;
    if (has_left_the_host(connection))
        connection->fabric->progressed = true;
    else
        fabric_mark_retrying(connection);
}
