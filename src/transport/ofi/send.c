/* A frame leaves as soon as it is committed, unless it is a small one deep in a burst or with more to follow:
 * a system call costs a hundred times as much as packing it, so those share a packet that leaves at the next
 * flush or poll. */
#include "transport/ofi/send.h"

#include "base/clock.h"
#include "base/settings.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/post.h"
#include "transport/ofi/tcp_status.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* So many frames of a burst leave at once, so that a halo exchange overlaps with the computing after it.
     */
    BURST_PROMPT_FRAMES = 4,
    EXPECTED_BURST_PROMPT_FRAMES = 2,
    BURST_PAYLOAD_LIMIT = 2048,
    /* Longer frames gain less by sharing, and take longer to arrive. */
    LONG_BURST_PROMPT_FRAMES = 8,
    OVER_BUDGET_PAYLOAD_LIMIT = 4096,
};
#define BURST_GAP (20 * MICROSECOND)

static bool fits_in_open_packet(const struct ofi_sender *sender, size_t payload_bytes)
{
    return sender->open && sender->open->used + record_size(payload_bytes) <= sender->open->capacity;
}

static bool may_wait_for_more(const struct ofi_connection *connection, size_t payload_bytes)
{
    const struct channel *channel = &connection->channel;
    unsigned burst = connection->sender.burst;
    if (payload_bytes > BURST_PAYLOAD_LIMIT)
        return burst >= LONG_BURST_PROMPT_FRAMES && payload_bytes <= (size_t)settings.fabric_batch_limit &&
               connection->ofi->provider.kind->uses_tcp;
    return channel->may_hold_frame ||
           burst >= (channel->expects_burst ? EXPECTED_BURST_PROMPT_FRAMES : BURST_PROMPT_FRAMES);
}

static void open_packet(struct ofi_connection *connection, size_t payload_bytes)
{
    struct ofi_packet *packet =
        packet_take(connection->ofi, sizeof(struct packet_header) + record_size(payload_bytes));
    packet->used = sizeof(struct packet_header);
    connection->sender.open = packet;
}

static struct ofi_record *end_of_open_packet(const struct ofi_sender *sender)
{
    return (struct ofi_record *)(sender->open->bytes + sender->open->used);
}

/* It may make room for less than `payload_bytes`, and then lowers that. */
static bool open_packet_for_frame(struct ofi_connection *connection, size_t *payload_bytes)
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_sender *sender = &connection->sender;
    if (sender->open) {
        post_seal(connection);
        post_waiting(connection);
        /* The time that this took is no gap in the burst. */
        sender->last_commit = clock_now();
    }
    if (unlikely(!post_has_room(connection)))
        cq_poll(ofi);
    if (unlikely(!post_has_room(connection) || !replay_has_room(&sender->replay)))
        return false;
    if (likely(ofi->kept_bytes < ofi->provider.send_budget)) {
        bool will_be_shared = may_wait_for_more(connection, *payload_bytes);
        open_packet(connection, will_be_shared ? RECORD_PAYLOAD_LIMIT : *payload_bytes);
        return true;
    }
    /* Peers that are stopped may hold the whole budget, so each connection may still have one short packet.
     */
    if (sender->replay.kept) {
        post_ask_for_ack(connection);
        return false;
    }
    *payload_bytes = MIN(*payload_bytes, OVER_BUDGET_PAYLOAD_LIMIT);
    open_packet(connection, *payload_bytes);
    return true;
}

bool sender_reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    size_t bytes = MIN(wanted, RECORD_PAYLOAD_LIMIT);
    if (!connection_can_send(connection))
        return false;
    if (!fits_in_open_packet(sender, bytes) && !open_packet_for_frame(connection, &bytes))
        return false;
    struct ofi_record *record = end_of_open_packet(sender);
    record->kind = RECORD_FRAME;
    record->payload_bytes = (uint32_t)bytes;
    sender->reserved = record;
    *space = (struct frame_space){.header = record->header, .payload = record + 1, .payload_bytes = bytes};
    return true;
}

static void add_reserved_frame(struct ofi_connection *connection)
{
    connection->channel.frames_committed++;
    connection->sender.open->used += (uint32_t)record_size(connection->sender.reserved->payload_bytes);
}

void sender_commit(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    add_reserved_frame(connection);
    if (sender->burst > 0) {
        int64_t now = clock_now();
        if (now - sender->last_commit > BURST_GAP)
            sender->burst = 0;
        sender->last_commit = now;
    }
    if (may_wait_for_more(connection, sender->reserved->payload_bytes)) {
        busy_list_add(connection);
        return;
    }
    post_waiting(connection);
    if (sender->burst < LONG_BURST_PROMPT_FRAMES)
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
    add_reserved_frame(connection);
    struct ofi_packet *payload = packet_take(connection->ofi, bytes);
    payload->is_payload = true;
    payload->borrowed = (void *)buffer;
    payload->used = (uint32_t)bytes;
    payload->leader = sender->open;
    sender->open->payload = payload;
    post_seal(connection);
    post_waiting(connection);
    sender->last_commit = clock_now();
    cq_poll(connection->ofi); /* mostly the socket has taken it all */
}

void sender_send_record(struct ofi_connection *connection, enum record_kind kind,
                        const struct ofi_get_request *request, const struct fabric_address *address)
{
    struct ofi_sender *sender = &connection->sender;
    uint32_t payload_bytes = address ? address->length : 0;
    if (sender->has_closed)
        return;
    if (!fits_in_open_packet(sender, payload_bytes)) {
        post_seal(connection);
        open_packet(connection, payload_bytes);
    }
    struct ofi_record *record = end_of_open_packet(sender);
    *record = (struct ofi_record){.kind = kind,
                                  .payload_bytes = payload_bytes,
                                  .request = request ? *request : (struct ofi_get_request){0}};
    if (address)
        memcpy(record + 1, address->bytes, payload_bytes);
    sender->open->used += (uint32_t)record_size(payload_bytes);
    post_waiting(connection);
}

void sender_close(struct ofi_connection *connection)
{
    sender_send_record(connection, RECORD_CLOSE, NULL, NULL);
    connection->sender.has_closed = true;
}

bool sender_flush(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    sender->burst = 0;
    if (post_has_open_records(sender))
        post_waiting(connection);
    return !post_has_open_records(sender) && !sender->first_unsent;
}

/* The peer's kernel answers also while the peer is stopped or computes. But what it has acknowledged is only
 * what went over this link. */
static bool has_reached_peers_kernel(const struct ofi_connection *connection)
{
    const struct replay_sender *replay = &connection->sender.replay;
    bool is_replaying =
        replay->is_suspended || (replay->next_to_send && replay->next_to_send->sequence != replay->sent_end);
    return connection->link.state == LINK_UP && !is_replaying && connection->sender.posted_data == 0 &&
           tcp_has_delivered_all(connection->link.socket);
}

bool sender_is_acknowledged(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_sender *sender = &connection->sender;
    /* An adapter reports a send only after the other adapter has acknowledged it. */
    if (sender->frames_acknowledged == channel->frames_sent || connection_is_over(connection) ||
        connection->ofi->provider.kind->uses_adapter || has_reached_peers_kernel(connection)) {
        sender->awaited_since = 0;
        return true;
    }
    if (!sender->awaited_since)
        sender->awaited_since = clock_now();
    post_ask_for_ack(connection);
    busy_list_add_retrying(connection);
    return false;
}
