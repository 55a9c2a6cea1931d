/* The engine's state for a process that it exchanges frames with: the channels, the queue of what waits for
 * room in them, and the credit. Only peer_send_progress.c frees a peer, between polls of the transports, so a
 * pointer to one lasts through any callback. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/engine/finalize_query.h"
#include "core/engine/frame.h"
#include "core/engine/process.h"
#include "core/engine/send_queue_item.h"

/* The engine's state for one channel. A peer has two when both sides have connected at once. */
struct lane {
    struct peer *peer;
    struct channel *channel;
    uint64_t payload_due; /* bytes that must still come, in FRAME_DATA or zero-copy */
    /* Where those bytes go; at most one is set. With none, they are dropped. */
    struct transfer *transfer;
    struct unexpected *message;
    struct partial_am *active_message;
    struct transfer *zcopy_receive; /* into whose buffer the channel is writing a zero-copy payload */
    struct send_queue_item *unsent; /* items whose frames the channel still holds, oldest first */
    bool has_sent_disconnect, has_received_disconnect;
    struct lane *next;
};

/* What this process knows as a reader of a peer's slots; see slot_reader.c. */
struct slot_source {
    struct slot_area *area; /* NULL until the peer has granted the subscription */
    struct lane *lane;      /* whose channel has it mapped */
    uint64_t consumed;      /* as in the area */
    uint16_t number;
    uint16_t processor; /* of the last publication that was read */
    bool has_subscribed, awaits_wake, has_found_last;
};

struct peer {
    struct engine *engine;
    struct lane *lane; /* the one to send on, or NULL */
    struct send_queue_item *queue;
    int64_t credit;                        /* eager bytes that may still be sent */
    uint32_t frames_sent, frames_received; /* on all its lanes; see frame_counts.h */
    uint32_t credit_to_return;
    uint32_t credit_return_threshold; /* so much is returned at once, not with the next frame */
    bool is_busy;                     /* in the engine's busy_peers, which each poll serves */
    bool is_lost;                     /* nothing more is sent to it; what it has sent is still taken in */
    bool holds_progress_thread;
    bool has_sent;           /* on its present lane; kept only for channels that flush */
    struct process *process; /* a reference */
    struct lane *lanes;
    struct lane *rts_lane; /* on which its latest RTS came, or NULL */
    struct peer *next_busy;
    int direct_copies; /* how many receives its channels are writing into */
    struct finalize_query finalize_query;
    struct slot_source slot_source;
    struct slot_subscription *slot_subscriber; /* its subscription to this process's slots, or NULL */
};

struct peer *peer_create(struct process *process);
static inline struct peer *peer_of(struct process *process)
{
    return likely(process->peer) ? process->peer : peer_create(process);
}

/* For a channel that the peer has connected. */
struct lane *peer_add_lane(struct peer *peer, struct channel *channel);
void peer_mark_busy(struct peer *peer);

/* Writing frames */

/* Connects, unless there is a lane to send on or it is not yet known how to reach the process. */
void peer_connect_if_needed(struct peer *peer);
/* Whether a frame may be written now without overtaking another. Connects if need be. */
bool peer_may_write_now(struct peer *peer);

static inline bool peer_reserve(struct peer *peer, size_t wanted, struct frame_space *space)
{
    return likely(peer->lane) && peer->lane->channel->operations->reserve(peer->lane->channel, wanted, space);
}

/* It copies field by field; the envelope's fields cover those of every other kind. For an assignment of the
 * whole, GCC builds a frame on the stack and reads it back in wide loads, which stall for some 50 ns. */
static ALWAYS_INLINE void peer_write_header(struct peer *peer, const struct frame_space *space,
                                            struct frame frame)
{
    struct frame *header = space->header;
    uint16_t credit = frame.credit + peer->credit_to_return / CREDIT_UNIT;
    peer->credit_to_return %= CREDIT_UNIT;
    peer->frames_sent++;
    header->kind = frame.kind;
    header->flags = frame.flags;
    header->credit = credit;
    header->send_id = frame.send_id;
    header->source = frame.source;
    header->tag = frame.tag;
    header->context = frame.context;
    header->length = frame.length;
}

static ALWAYS_INLINE void peer_commit(struct peer *peer, const struct frame_space *space, struct frame frame)
{
    struct channel *channel = peer->lane->channel;
    peer_write_header(peer, space, frame);
    channel->operations->commit(channel);
    if (unlikely(channel->operations->flush)) {
        peer->has_sent = true;
        peer_mark_busy(peer);
    }
}

void peer_commit_zcopy(struct peer *peer, const struct frame_space *space, struct frame frame,
                       const void *buffer, size_t bytes, struct channel_region *region);

/* For what cannot be written now. */
void peer_enqueue(struct peer *peer, struct send_queue_item *item);
void peer_dequeue(struct peer *peer, struct send_queue_item *item);

/* Frames that a channel holds back in order to batch them */

/* Flushes the channels. True if every committed frame has left this process. */
bool peer_flush(struct peer *peer);
static inline void peer_flush_if_busy(struct peer *peer)
{
    if (unlikely(peer->is_busy))
        peer_flush(peer);
}
/* Flushes too. True if nothing is held back or queued, or the peer is lost. */
bool peer_has_nothing_to_send(struct peer *peer);

/* Whether some frame that was committed on the present lane is still in this process's memory. */
static inline bool peer_has_unsent(const struct peer *peer)
{
    return peer->lane && peer->lane->channel->frames_sent != peer->lane->channel->frames_committed;
}

/* Calls the item's on_written when those frames have left. If the peer is lost first, it is never called. */
void peer_await_sent(struct peer *peer, struct send_queue_item *item);
void lane_stop_awaiting_sent(struct lane *lane, struct send_queue_item *item);
/* Makes those calls for the first `frames_sent` frames of the lane. Returns whether there was any. */
bool lane_report_sent(struct lane *lane, uint64_t frames_sent);
