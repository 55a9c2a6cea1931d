/* When a process exits with unread bytes in a socket, or gets more afterwards, its kernel resets the
 * connection and drops all that the peer's host has not acknowledged. So a process that can choose when it
 * exits waits for the acknowledgements first. */
#include "core/engine/flush_before_exit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "core/engine/engine_state.h"
#include "core/engine/peer.h"
#include "core/engine/peer_send_progress.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"

#include <stdlib.h>
#include <utlist.h>

/* A ring is emptied only when the peer calls MPI, so frames that wait for room in one get only this long. */
#define RING_TIMEOUT (100 * MILLISECOND)

static bool is_acknowledged(const struct peer *peer)
{
    for (const struct lane *lane = peer->lanes; lane; lane = lane->next) {
        struct channel *channel = lane->channel;
        if (channel->operations->is_acknowledged && !channel->operations->is_acknowledged(channel))
            return false;
    }
    return true;
}

/* An item in a peer's queue that stays there until all before it is acknowledged. It holds back later frames,
 * such as the answers to a peer that keeps reading a window, which could otherwise prolong the wait for ever.
 */
struct flush_marker {
    struct send_queue_item item;
    struct process *process; /* a reference */
    bool passed;
    struct flush_marker *next;
};

static bool marker_may_pass(UNUSED struct send_queue_item *item, struct peer *peer)
{
    return peer->is_lost || (peer_flush(peer) && is_acknowledged(peer));
}

static void marker_pass(struct send_queue_item *item)
{
    container_of(item, struct flush_marker, item)->passed = true;
}

static struct flush_marker *place_markers(struct engine *engine)
{
    struct flush_marker *markers = NULL;
    for (struct process *process = engine->processes; process; process = process->hh.next) {
        struct peer *peer = process->peer;
        /* A channel with no flush needs no acknowledgement either. */
        if (!peer || !peer->lane || !peer->lane->channel->operations->flush)
            continue;
        struct flush_marker *marker = memory_allocate(sizeof *marker);
        *marker = (struct flush_marker){.item = {.write = marker_may_pass, .on_written = marker_pass},
                                        .process = process_retain(process)};
        LL_PREPEND(markers, marker);
        peer_enqueue(peer, &marker->item);
    }
    return markers;
}

struct marker_wait {
    const struct flush_marker *marker;
    const struct timer *timeout;
};

/* A peer is not freed while its queue holds the marker. */
static bool marker_wait_is_over(void *subject)
{
    const struct marker_wait *wait = subject;
    return wait->marker->passed || wait->marker->process->peer->is_lost || !wait->timeout->is_running;
}

static void describe_marker_wait(void *subject, struct wait_description *description)
{
    const struct flush_marker *marker = ((struct marker_wait *)subject)->marker;
    wait_description_begin(description, WAIT_ANY_OF);
    wait_description_add(description,
                         (struct wait_node){.kind = WAIT_PEER_REPLY, .peer = marker->process->contact.id});
    wait_description_add(description, (struct wait_node){.kind = WAIT_TIMEOUT});
    wait_description_end(description);
}

static void await_marker(struct engine *engine, struct flush_marker *marker, const struct timer *timeout)
{
    static const struct wait_class class = {.is_over = marker_wait_is_over, .describe = describe_marker_wait};
    wait_until(&engine->progress, &class, &(struct marker_wait){.marker = marker, .timeout = timeout});
    if (!marker->passed)
        peer_dequeue(marker->process->peer, &marker->item);
    process_release(marker->process);
    free(marker);
}

struct ring_wait {
    struct engine *engine;
    struct timer timer;
};

static bool ring_wait_is_over(void *subject)
{
    struct ring_wait *wait = subject;
    return !wait->timer.is_running || peers_have_nothing_to_send(wait->engine);
}

static void describe_ring_wait(UNUSED void *subject, struct wait_description *description)
{
    wait_description_add(description, (struct wait_node){.kind = WAIT_TIMEOUT});
}

void flush_to_peers(struct engine *engine, int64_t timeout)
{
    static const struct wait_class class = {.is_over = ring_wait_is_over, .describe = describe_ring_wait};
    struct ring_wait rings = {.engine = engine};
    progress_start_timer(&engine->progress, &rings.timer, RING_TIMEOUT);
    /* A peer that is stopped takes nothing more, and under a debugger it never counts as failed. */
    struct timer network_timer = {0};
    progress_start_timer(&engine->progress, &network_timer, timeout);
    struct flush_marker *markers = place_markers(engine);
    struct flush_marker *marker, *next;
    LL_FOREACH_SAFE (markers, marker, next)
        await_marker(engine, marker, &network_timer);
    progress_stop_timer(&engine->progress, &network_timer);
    wait_until(&engine->progress, &class, &rings);
    progress_stop_timer(&engine->progress, &rings.timer);
}

bool flush_is_acknowledged(const struct process *process)
{
    return !process->peer || is_acknowledged(process->peer);
}

bool flush_poll_before_exit(struct engine *engine, bool tells_peers)
{
    bool has_frames_on_their_way = false;
    for (int i = 0; i < engine->progress.transport_count; i++) {
        struct transport *transport = engine->progress.transports[i];
        if (transport->operations->poll_before_exit)
            has_frames_on_their_way |= transport->operations->poll_before_exit(transport, tells_peers);
    }
    return has_frames_on_their_way;
}
