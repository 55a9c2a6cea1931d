#include "core/engine/peer_send_progress.h"

#include "core/engine/peer_close.h"
#include "core/progress/progress_thread.h"

#include <utlist.h>

static bool write_queue(struct peer *peer)
{
    bool wrote = false;
    while (peer->queue) {
        struct send_queue_item *item = peer->queue;
        peer_connect_if_needed(peer);
        if (!item->write(item, peer))
            break;
        DL_DELETE(peer->queue, item);
        item->on_written(item);
        wrote = true;
    }
    return wrote;
}

static bool has_unsent_items(const struct peer *peer)
{
    for (const struct lane *lane = peer->lanes; lane; lane = lane->next)
        if (lane->unsent)
            return true;
    return false;
}

/* It may free the peer. */
static void mark_idle(struct peer *peer)
{
    peer->is_busy = false;
    if (peer->holds_progress_thread)
        progress_thread_release(&peer->engine->progress);
    peer->holds_progress_thread = false;
    /* One that has lost its channel is kept, so that it is not connected to again before it terminates. */
    if (peer->lanes || (peer->is_lost && process_is_live(peer->process)))
        return;
    peer->process->peer = NULL;
    process_release(peer->process);
    free(peer);
}

static bool serve(struct peer *peer)
{
    bool progressed = write_queue(peer);
    for (struct lane *lane = peer->lanes; lane; lane = lane->next)
        progressed |= lane_report_sent(lane, lane->channel->frames_sent);
    bool is_flushed = peer_flush(peer) && !has_unsent_items(peer);
    if (is_flushed)
        peer_close_disconnected_lanes(peer);
    if (!is_flushed || peer->queue) {
        LL_PREPEND2(peer->engine->busy_peers, peer, next_busy);
        return progressed;
    }
    /* A thread may be waiting for the control frames to leave, and no descriptor will wake it any more. */
    progressed |= peer->holds_progress_thread;
    mark_idle(peer);
    return progressed;
}

bool peers_write_queues(struct progress *progress)
{
    struct engine *engine = container_of(progress, struct engine, progress);
    bool progressed = false;
    struct peer *peer = engine->busy_peers;
    engine->busy_peers = NULL;
    while (peer) {
        struct peer *next = peer->next_busy;
        progressed |= serve(peer);
        peer = next;
    }
    if (!engine->busy_peers)
        atomic_store_explicit(&progress->has_queued_frames, false, memory_order_relaxed);
    return progressed;
}

bool peers_have_nothing_to_send(struct engine *engine)
{
    for (struct peer *peer = engine->busy_peers; peer; peer = peer->next_busy)
        if (!peer_has_nothing_to_send(peer))
            return false;
    return true;
}
