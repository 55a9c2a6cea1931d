#include "core/engine/peer.h"

#include "base/memory.h"
#include "core/engine/engine.h"
#include "core/engine/state.h"
#include "core/engine/transfer.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"

#include <sys/uio.h>
#include <utlist.h>

/* Frames of the engine's own, which no request waits for. */
struct letter {
    struct outgoing outgoing;
    struct frame frame;
    struct iovec parts[2]; /* what is left of the payload */
    unsigned char copy[];
};

struct peer *peer_create(struct process *process)
{
    struct engine *engine = process->engine;
    struct peer *peer = memory_allocate(sizeof *peer);
    *peer = (struct peer){.engine = process->engine,
                          .credit = engine->initial_credit,
                          .credit_return_threshold = (uint32_t)engine->initial_credit / 4,
                          .process = process_retain(process)};
    return process->peer = peer;
}

static struct lane *adopt(struct peer *peer, struct lane *lane)
{
    lane->peer = peer;
    LL_APPEND(peer->lanes, lane);
    if (!peer->lane && !peer->lost) {
        peer->lane = lane;
        peer->has_sent = false;
    }
    return lane;
}

/* TCP is faster when its acknowledgements can ride on the answers. So of two that have called each other at
 * once, the higher takes the other's connection, unless it has used its own. */
static bool gives_way(const struct peer *peer)
{
    return peer->lane && peer->lane->channel->operations->flush && !peer->has_sent &&
           process_id_precedes(peer->process->contact.id, peer->engine->self->contact.id);
}

struct lane *peer_add_lane(struct peer *peer, struct channel *channel)
{
    struct lane *lane = memory_zeroed(1, sizeof *lane);
    lane->channel = channel;
    if (gives_way(peer))
        peer->lane = NULL;
    return adopt(peer, lane);
}

static void connect_if_needed(struct peer *peer)
{
    if (peer->lane || peer->lost)
        return;
    struct lane *lane = memory_zeroed(1, sizeof *lane);
    lane->channel = engine_connect(peer->process, lane);
    if (lane->channel)
        adopt(peer, lane);
    else
        free(lane);
}

void peer_await_sent(struct peer *peer, struct outgoing *outgoing)
{
    outgoing->last_frame = peer->lane->channel->frames_committed;
    DL_APPEND(peer->lane->unsent, outgoing);
    peer_mark_busy(peer);
}

void peer_stop_awaiting_sent(struct lane *lane, struct outgoing *outgoing)
{
    DL_DELETE(lane->unsent, outgoing);
}

static bool report_sent(struct lane *lane, uint64_t frames_sent)
{
    bool reported = false;
    while (lane->unsent && lane->unsent->last_frame <= frames_sent) {
        struct outgoing *outgoing = lane->unsent;
        DL_DELETE(lane->unsent, outgoing);
        outgoing->written(outgoing);
        reported = true;
    }
    return reported;
}

static bool has_unsent_items(const struct peer *peer)
{
    for (const struct lane *lane = peer->lanes; lane; lane = lane->next)
        if (lane->unsent)
            return true;
    return false;
}

void peer_close_lane(struct lane *lane)
{
    struct peer *peer = lane->peer;
    LL_DELETE(peer->lanes, lane);
    if (peer->lane == lane)
        peer->lane = NULL;
    if (peer->inbound == lane)
        peer->inbound = NULL;
    peer_mark_busy(peer);
    /* After a goodbye no news of the peer's end will come that could complete the items. */
    report_sent(lane, peer->lost ? lane->channel->frames_sent : UINT64_MAX);
    free(lane->notice);
    transfers_leave_lane(lane);
    free(lane);
}

static bool has_flushed(const struct lane *lane)
{
    return !lane->channel->operations->flush || lane->channel->operations->flush(lane->channel);
}

bool peer_holds_frames(struct peer *peer)
{
    bool holds = false;
    for (struct lane *lane = peer->lanes; lane; lane = lane->next)
        holds |= (lane == peer->lane || lane->said_goodbye) && !has_flushed(lane);
    return holds;
}

bool peer_is_flushed(struct peer *peer)
{
    return peer->lost || (!peer_holds_frames(peer) && !peer->queue);
}

bool peers_are_flushed(struct engine *engine)
{
    for (struct peer *peer = engine->busy_peers; peer; peer = peer->next_busy)
        if (!peer_is_flushed(peer))
            return false;
    return true;
}

static bool write_queue(struct peer *peer)
{
    bool wrote = false;
    while (peer->queue) {
        struct outgoing *outgoing = peer->queue;
        connect_if_needed(peer);
        if (!outgoing->write(outgoing, peer))
            break;
        DL_DELETE(peer->queue, outgoing);
        outgoing->written(outgoing);
        wrote = true;
    }
    return wrote;
}

static void close_parted_lanes(struct peer *peer)
{
    struct lane *lane, *next;
    LL_FOREACH_SAFE (peer->lanes, lane, next) {
        if (lane->said_goodbye && lane->heard_goodbye)
            peer_close_lane(lane);
    }
}

static void rest(struct peer *peer)
{
    peer->busy = false;
    if (peer->holds_progress_thread)
        progress_thread_release(&peer->engine->progress);
    peer->holds_progress_thread = false;
    /* One that lost its channel is kept, so that it is not connected again before the news of its end. */
    if (peer->lanes || (peer->lost && process_is_live(peer->process)))
        return;
    peer->process->peer = NULL;
    process_release(peer->process);
    free(peer);
}

bool peers_write_queues(struct progress *progress)
{
    struct engine *engine = container_of(progress, struct engine, progress);
    bool progressed = false;
    struct peer *peer = engine->busy_peers, *next;
    engine->busy_peers = NULL;
    for (; peer; peer = next) {
        next = peer->next_busy;
        progressed |= write_queue(peer);
        for (struct lane *lane = peer->lanes; lane; lane = lane->next)
            progressed |= report_sent(lane, lane->channel->frames_sent);
        bool flushed = !peer_holds_frames(peer) && !has_unsent_items(peer);
        if (flushed)
            close_parted_lanes(peer);
        if (flushed && !peer->queue) {
            /* Someone may wait for this, which no descriptor will show any more. */
            progressed |= peer->holds_progress_thread;
            rest(peer);
        } else {
            LL_PREPEND2(engine->busy_peers, peer, next_busy);
        }
    }
    if (!engine->busy_peers)
        atomic_store_explicit(&progress->has_queued_frames, false, memory_order_relaxed);
    return progressed;
}

void peer_mark_busy(struct peer *peer)
{
    if (peer->busy)
        return;
    peer->busy = true;
    LL_PREPEND2(peer->engine->busy_peers, peer, next_busy);
    atomic_store_explicit(&peer->engine->progress.has_queued_frames, true, memory_order_relaxed);
    progress_notify(&peer->engine->progress);
}

void peer_attach(struct peer *peer, const struct frame_space *space, struct frame frame, const void *buffer,
                 size_t bytes, struct region *region)
{
    struct channel *channel = peer->lane->channel;
    peer_write_header(peer, space, frame);
    channel->operations->commit_zcopy(channel, buffer, bytes, region);
    peer->has_sent = true;
    peer_mark_busy(peer);
}

bool peer_is_clear(struct peer *peer)
{
    if (peer->queue)
        return false;
    connect_if_needed(peer);
    return true;
}

void peer_enqueue(struct peer *peer, struct outgoing *outgoing)
{
    DL_APPEND(peer->queue, outgoing);
    peer_mark_busy(peer);
    /* A thread that sleeps must ask to be woken when there is room. */
    progress_notify(&peer->engine->progress);
}

void peer_dequeue(struct peer *peer, struct outgoing *outgoing)
{
    DL_DELETE(peer->queue, outgoing);
}

static size_t take_from(struct iovec *part, unsigned char *to, size_t most)
{
    size_t bytes = part->iov_len < most ? part->iov_len : most;
    if (bytes) {
        memcpy(to, part->iov_base, bytes);
        *part = (struct iovec){(char *)part->iov_base + bytes, part->iov_len - bytes};
    }
    return bytes;
}

static void take_payload(struct letter *letter, unsigned char *to, size_t bytes)
{
    size_t first = take_from(&letter->parts[0], to, bytes);
    take_from(&letter->parts[1], to + first, bytes - first);
}

static size_t payload_left(const struct letter *letter)
{
    return letter->parts[0].iov_len + letter->parts[1].iov_len;
}

static void part(struct peer *peer)
{
    for (struct lane *lane = peer->lanes; lane; lane = lane->next)
        lane->said_goodbye = true;
    peer->lane = NULL;
    peer->credit = peer->engine->initial_credit;
    peer->is_asking = false;
    peer_mark_busy(peer);
}

static bool write_letter(struct outgoing *outgoing, struct peer *peer)
{
    struct letter *letter = container_of(outgoing, struct letter, outgoing);
    struct frame_space space;
    while (!peer->lost) {
        if (!peer_reserve(peer, payload_left(letter), &space))
            return false;
        take_payload(letter, space.payload, space.payload_bytes);
        peer_commit(peer, &space, letter->frame);
        if (letter->frame.kind == FRAME_GOODBYE)
            part(peer);
        if (!payload_left(letter))
            break;
        letter->frame = (struct frame){.kind = FRAME_DATA};
    }
    return true;
}

static void free_letter(struct outgoing *outgoing)
{
    free(container_of(outgoing, struct letter, outgoing));
}

static struct outgoing *keep(struct peer *peer, struct letter *letter)
{
    size_t bytes = payload_left(letter);
    struct letter *copy = memory_allocate(sizeof *copy + bytes);
    *copy = (struct letter){.outgoing = {.write = write_letter, .written = free_letter},
                            .frame = letter->frame,
                            .parts = {{copy->copy, bytes}}};
    take_payload(letter, copy->copy, bytes);
    /* The peer may need it although the application here makes no further call. */
    if (!peer->holds_progress_thread)
        progress_thread_hold(&peer->engine->progress);
    peer->holds_progress_thread = true;
    return &copy->outgoing;
}

void peer_post(struct peer *peer, struct frame frame, const void *head, size_t head_bytes, const void *body,
               size_t body_bytes)
{
    struct letter letter = {.frame = frame,
                            .parts = {{(void *)head, head_bytes}, {(void *)body, body_bytes}}};
    if (peer->lost)
        return;
    if (peer_is_clear(peer) && write_letter(&letter.outgoing, peer))
        peer_push(peer);
    else
        peer_enqueue(peer, keep(peer, &letter));
}

void peer_tell(struct process *process, struct frame frame)
{
    if (process_is_live(process))
        peer_post(peer_of(process), frame, NULL, 0, NULL, 0);
}

void peer_break_off(struct peer *peer, struct outgoing *outgoing, int error)
{
    struct letter letter = {.frame = {.kind = FRAME_BREAK, .tag = error}};
    DL_DELETE(peer->queue, outgoing);
    if (peer->lost)
        return;
    outgoing = keep(peer, &letter);
    DL_PREPEND(peer->queue, outgoing);
}

void peer_lose(struct peer *peer)
{
    peer->lost = true;
    peer->lane = NULL;
    struct outgoing *outgoing, *next;
    DL_FOREACH_SAFE (peer->queue, outgoing, next) {
        if (outgoing->write == write_letter) {
            DL_DELETE(peer->queue, outgoing);
            free_letter(outgoing);
        }
    }
    peer_mark_busy(peer);
}

void peer_cut_off(struct peer *peer)
{
    peer_lose(peer);
    while (peer->lanes)
        // NOLINTNEXTLINE(*Malloc): closing takes the lane off the list
        peer_close_lane(peer->lanes);
}

void peer_say_goodbye(struct peer *peer)
{
    if (peer->lane)
        peer_post(peer, (struct frame){.kind = FRAME_GOODBYE}, NULL, 0, NULL, 0);
}

void peer_hear_goodbye(struct lane *heard_on)
{
    struct peer *peer = heard_on->peer;
    bool is_answer = heard_on->said_goodbye;
    for (struct lane *lane = peer->lanes; lane; lane = lane->next)
        lane->heard_goodbye |= lane->said_goodbye == is_answer;
    peer_mark_busy(peer);
    if (!is_answer)
        peer_say_goodbye(peer);
}
