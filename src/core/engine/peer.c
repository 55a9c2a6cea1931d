#include "core/engine/peer.h"

#include "base/memory.h"
#include "core/engine/engine_state.h"
#include "core/engine/transport_selection.h"

#include <utlist.h>

/* A receiver keeps at most this part of a sender's credit for a later frame to carry back. */
enum { CREDIT_RETURN_DIVISOR = 4 };

struct peer *peer_create(struct process *process)
{
    struct engine *engine = process->engine;
    struct peer *peer = memory_allocate(sizeof *peer);
    *peer = (struct peer){.engine = engine,
                          .credit = engine->initial_credit,
                          .credit_return_threshold = (uint32_t)engine->initial_credit / CREDIT_RETURN_DIVISOR,
                          .process = process_retain(process)};
    process->peer = peer;
    return peer;
}

static void append_lane(struct peer *peer, struct lane *lane)
{
    lane->peer = peer;
    LL_APPEND(peer->lanes, lane);
    if (!peer->lane && !peer->is_lost) {
        peer->lane = lane;
        peer->has_sent = false;
    }
}

/* TCP is faster when its acknowledgements travel with the answers. So of two processes that have connected to
 * each other at once, the higher takes the other's connection, unless it has used its own. */
static bool prefers_accepted_channel(const struct peer *peer)
{
    bool has_unused_network_lane = peer->lane && peer->lane->channel->operations->flush && !peer->has_sent;
    return has_unused_network_lane &&
           process_id_precedes(peer->process->contact.id, peer->engine->self->contact.id);
}

struct lane *peer_add_lane(struct peer *peer, struct channel *channel)
{
    struct lane *lane = memory_zeroed(1, sizeof *lane);
    lane->channel = channel;
    if (prefers_accepted_channel(peer))
        peer->lane = NULL;
    append_lane(peer, lane);
    return lane;
}

void peer_mark_busy(struct peer *peer)
{
    if (peer->is_busy)
        return;
    peer->is_busy = true;
    LL_PREPEND2(peer->engine->busy_peers, peer, next_busy);
    atomic_store_explicit(&peer->engine->progress.has_queued_frames, true, memory_order_relaxed);
    progress_notify(&peer->engine->progress);
}

void peer_connect_if_needed(struct peer *peer)
{
    if (peer->lane || peer->is_lost)
        return;
    struct lane *lane = memory_zeroed(1, sizeof *lane);
    lane->channel = transport_connect_to(peer->process, lane);
    if (lane->channel)
        append_lane(peer, lane);
    else
        free(lane);
}

bool peer_may_write_now(struct peer *peer)
{
    if (peer->queue)
        return false;
    peer_connect_if_needed(peer);
    return true;
}

void peer_commit_zcopy(struct peer *peer, const struct frame_space *space, struct frame frame,
                       const void *buffer, size_t bytes, struct channel_region *region)
{
    struct channel *channel = peer->lane->channel;
    peer_write_header(peer, space, frame);
    channel->operations->commit_zcopy(channel, buffer, bytes, region);
    peer->has_sent = true;
    peer_mark_busy(peer);
}

void peer_enqueue(struct peer *peer, struct send_queue_item *item)
{
    DL_APPEND(peer->queue, item);
    peer_mark_busy(peer);
    /* A thread that sleeps must ask to be woken when there is room. */
    progress_notify(&peer->engine->progress);
}

void peer_dequeue(struct peer *peer, struct send_queue_item *item)
{
    DL_DELETE(peer->queue, item);
}

bool peer_flush(struct peer *peer)
{
    bool all_sent = true;
    for (struct lane *lane = peer->lanes; lane; lane = lane->next) {
        struct channel *channel = lane->channel;
        bool was_sent_on = lane == peer->lane || lane->has_sent_disconnect;
        if (was_sent_on && channel->operations->flush && !channel->operations->flush(channel))
            all_sent = false;
    }
    return all_sent;
}

bool peer_has_nothing_to_send(struct peer *peer)
{
    return peer->is_lost || (peer_flush(peer) && !peer->queue);
}

void peer_await_sent(struct peer *peer, struct send_queue_item *item)
{
    item->last_frame = peer->lane->channel->frames_committed;
    DL_APPEND(peer->lane->unsent, item);
    peer_mark_busy(peer);
}

void lane_stop_awaiting_sent(struct lane *lane, struct send_queue_item *item)
{
    DL_DELETE(lane->unsent, item);
}

bool lane_report_sent(struct lane *lane, uint64_t frames_sent)
{
    bool reported = false;
    while (lane->unsent && lane->unsent->last_frame <= frames_sent) {
        struct send_queue_item *item = lane->unsent;
        DL_DELETE(lane->unsent, item);
        item->on_written(item);
        reported = true;
    }
    return reported;
}
