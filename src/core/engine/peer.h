/* The engine's state for a process that it talks to: the channels, the queue of frames that wait for room,
 * and the credit. A peer is freed only from the progress engine's own pass, so a pointer to one lasts through
 * any callback. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/engine/frame.h"
#include "core/engine/process.h"
#include "core/engine/send_queue_item.h"
#include "core/progress/progress.h"

/* The owner of a channel. */
struct lane {
    struct peer *peer;
    struct channel *channel;
    uint64_t payload_due; /* bytes that must still come in FRAME_DATA, or as an attachment */
    /* Where FRAME_DATA goes; at most one is set. With none, the bytes are dropped. */
    struct transfer *transfer;
    struct unexpected *message;
    struct partial_am *notice;
    struct transfer *placed; /* the receive into whose buffer an attachment arrives */
    struct outgoing *unsent; /* items whose frames the channel still holds, oldest first */
    bool said_goodbye, heard_goodbye;
    struct lane *next;
};

struct peer {
    struct engine *engine;
    struct lane *lane; /* the one to send on, or NULL */
    struct outgoing *queue;
    int64_t credit;     /* eager bytes that may still be sent */
    uint32_t credit_to_return;      /* credit to be returned */
    uint32_t credit_return_threshold; /* so much is not left to wait for a frame to ride on */
    bool busy;          /* in the list that the progress engine serves */
    bool lost;          /* nothing more is sent to it; what it has sent is still taken in */
    bool holds_progress_thread;
    bool has_sent;           /* on its present lane; kept only for channels that flush */
    struct process *process; /* a reference */
    struct lane *lanes;
    struct lane *inbound; /* on which its latest offer came, or NULL */
    struct peer *next_busy;

    /* For finalize_query.c. */
    uint64_t answers_awaited; /* how many sends have ever waited for an answer */
    uint64_t query, answered; /* the values last asked of us and repeated to us */
    int fetches, loss;
    bool asked, is_asking, finalizing;
};

struct peer *peer_create(struct process *process);
static inline struct peer *peer_of(struct process *process)
{
    return likely(process->peer) ? process->peer : peer_create(process);
}

struct lane *peer_add_lane(struct peer *peer, struct channel *channel);
void peer_close_lane(struct lane *lane);
/* Stops sending, for good. Transfers stay in the queue until they are failed. */
void peer_lose(struct peer *peer);
/* The same, and closes every lane. */
void peer_cut_off(struct peer *peer);
void peer_say_goodbye(struct peer *peer);
void peer_hear_goodbye(struct lane *lane);
/* Whether some committed frame has not left this process; pushes it on. */
bool peer_holds_frames(struct peer *peer);
bool peer_is_flushed(struct peer *peer);
bool peers_are_flushed(struct engine *engine);
/* Writes what the busy peers have queued, and frees those that are no longer needed. */
bool peers_write_queues(struct progress *progress);

void peer_mark_busy(struct peer *peer);

static inline bool peer_reserve(struct peer *peer, size_t wanted, struct frame_space *space)
{
    return likely(peer->lane) && peer->lane->channel->operations->reserve(peer->lane->channel, wanted, space);
}

static inline void peer_write_header(struct peer *peer, const struct frame_space *space, struct frame frame)
{
    frame.credit += peer->credit_to_return / CREDIT_UNIT;
    peer->credit_to_return %= CREDIT_UNIT;
    *(struct frame *)space->header = frame;
}

static inline void peer_commit(struct peer *peer, const struct frame_space *space, struct frame frame)
{
    struct channel *channel = peer->lane->channel;
    peer_write_header(peer, space, frame);
    channel->operations->commit(channel);
    if (unlikely(channel->operations->flush)) {
        peer->has_sent = true;
        peer_mark_busy(peer);
    }
}

/* Commits a frame with an attachment, as the channel's attach does. */
void peer_attach(struct peer *peer, const struct frame_space *space, struct frame frame, const void *buffer,
                 size_t bytes, struct region *region);

/* Pushes out what the channel holds back. */
static inline void peer_push(struct peer *peer)
{
    if (unlikely(peer->busy))
        peer_holds_frames(peer);
}

/* Whether some frame that was committed on the present lane is still in this process's memory. */
static inline bool peer_has_unsent(const struct peer *peer)
{
    return peer->lane && peer->lane->channel->frames_sent != peer->lane->channel->frames_committed;
}

/* Calls the item's `written` when those frames have left. If the peer is lost first, it is never called. */
void peer_await_sent(struct peer *peer, struct outgoing *outgoing);
void peer_stop_awaiting_sent(struct lane *lane, struct outgoing *outgoing);

/* Whether a frame may be written now without overtaking another. Connects if need be. */
bool peer_is_clear(struct peer *peer);
void peer_enqueue(struct peer *peer, struct outgoing *outgoing);
void peer_dequeue(struct peer *peer, struct outgoing *outgoing);

/* Sends a frame with a payload of two parts, copying what cannot leave at once. */
void peer_post(struct peer *peer, struct frame frame, const void *head, size_t head_bytes, const void *body,
               size_t body_bytes);
/* Sends a frame with no payload, unless the process has ended. */
void peer_tell(struct process *process, struct frame frame);
/* Puts FRAME_BREAK in the place of a half-written item. */
void peer_break_off(struct peer *peer, struct outgoing *outgoing, int error);

/* An eager message of this length no longer takes memory here. */
static inline void peer_repay(struct peer *peer, uint64_t length)
{
    peer->credit_to_return += (uint32_t)length + CREDIT_PER_MESSAGE;
    if (unlikely(peer->credit_to_return >= peer->credit_return_threshold)) {
        struct frame frame = {.kind = FRAME_CREDIT, .credit = (uint16_t)(peer->credit_to_return / CREDIT_UNIT)};
        peer->credit_to_return %= CREDIT_UNIT;
        peer_post(peer, frame, NULL, 0, NULL, 0);
    }
}
