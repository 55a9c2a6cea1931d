#include "transport/shm/pair_lifecycle.h"

#include "transport/shm/cma.h"
#include "transport/shm/connection.h"
#include "transport/shm/doorbell.h"
#include "transport/shm/ring_channel.h"
#include "transport/shm/segment.h"
#include "transport/shm/wakeup.h"

#include <stdlib.h>
#include <utlist.h>

#define PROBE_INTERVAL (1 * SECOND)

/* Nobody reports the exit of a process that has disconnected. So for each new pair with another world two old
 * ones are probed, and the pairs of such processes cannot pile up. */
static void probe_other_worlds(const struct shm_pair *new_pair)
{
    struct shm_transport *transport = new_pair->transport;
    uint64_t own_world = transport->setup.self.world;
    int probes = new_pair->peer.world == own_world ? 0 : 2;
    for (uint32_t step = 0; step < transport->capacity && probes > 0; step++) {
        struct shm_pair *pair = transport->by_index[transport->next_probed_index];
        transport->next_probed_index = (transport->next_probed_index + 1) % transport->capacity;
        if (!pair || pair == new_pair || pair->state != PAIR_OPEN || pair->peer.world == own_world)
            continue;
        probes--;
        if (wakeup_finds_peer_gone(pair))
            pair_advance(pair, PAIR_DRAINING);
    }
}

/* One whose handshake has come, but for which the event accepted is still due. */
static struct shm_pair *find_unannounced(const struct shm_transport *transport, struct process_id peer)
{
    struct shm_pair *pair;
    DL_FOREACH (transport->pairs, pair) {
        if (!pair->channel.owner && pair->state < PAIR_CLOSED && process_id_equal(pair->peer, peer))
            return pair;
    }
    return NULL;
}

struct shm_pair *pair_lifecycle_connect(struct shm_transport *transport, const struct contact *peer,
                                        void *owner)
{
    struct shm_pair *pair = find_unannounced(transport, peer->id);
    if (!pair) {
        struct shm_address address = shm_address_of(peer->id, &peer->key);
        pair = pair_create(transport, &ring_channel_operations, peer->id, &address);
    }
    pair->channel.owner = owner;
    if (pair->state == PAIR_CONNECTING)
        shm_send_handshake(pair);
    probe_other_worlds(pair);
    return pair;
}

static void announce(struct shm_pair *pair)
{
    struct shm_transport *transport = pair->transport;
    pair->channel.owner =
        transport->setup.events->accepted(&transport->transport, &pair->channel, pair->peer);
    if (pair->channel.owner)
        probe_other_worlds(pair);
    else
        pair->channel.operations->close(&pair->channel);
}

/* The peer rings no doorbell before it has the answer, so until then its ring is looked at with each try. */
static void start_reading(struct shm_pair *pair)
{
    if (pair->is_reading && pair->in.control->has_answered)
        return;
    pair->is_reading = true;
    pair->in.control->is_reading = true;
    pair->in.control->has_answered = pair->has_sent_handshake;
    atomic_thread_fence(memory_order_seq_cst);
    doorbell_look_at(pair);
}

static bool drain(struct shm_pair *pair)
{
    /* The peer may have sent its handshake and some frames just before it died. */
    if (!pair->has_received_handshake)
        shm_receive_handshakes(pair->transport);
    bool busy = pair->peer_segment && ring_channel_deliver_rest(pair);
    /* A handler may have closed it meanwhile. */
    if (pair->state != PAIR_DRAINING || pair->get.is_pending)
        return busy;
    pair->transport->setup.events->closed(&pair->channel);
    return true;
}

static bool advance(struct shm_pair *pair)
{
    bool busy = false;
    if (!pair->channel.owner && pair->state < PAIR_CLOSED) {
        announce(pair);
        busy = true;
    }
    if (pair->state == PAIR_CONNECTING) {
        shm_send_handshake(pair);
        busy |= pair->state == PAIR_OPEN;
    }
    if (pair->state < PAIR_DRAINING && pair->peer_segment)
        start_reading(pair);
    if (pair->get.is_pending)
        busy |= cma_continue_pending_get(pair);
    if (pair->state == PAIR_DRAINING)
        busy |= drain(pair);
    return busy;
}

/* From here on the peer may give the ring's memory to another pair. */
static void release_peer_ring(struct shm_pair *pair)
{
    pair->in.control->has_answered = pair->has_sent_handshake;
    pair->in.control->is_released = true;
    doorbell_ring(pair);
    pair_unmap(pair);
}

static void unmap_abandoned_segment(struct shm_transport *transport)
{
    if (transport->abandoned_segment)
        shm_segment_unmap(transport->abandoned_segment, transport->abandoned_capacity);
    transport->abandoned_segment = NULL;
}

/* The last process to unmap a dead peer's segment frees its pages, which would delay the recovery from that
 * death. So it is left to the next probe. Only one segment is kept, which bounds the memory. */
static void abandon_peer_segment(struct shm_pair *pair)
{
    struct shm_transport *transport = pair->transport;
    unmap_abandoned_segment(transport);
    transport->abandoned_segment = pair->peer_segment;
    transport->abandoned_capacity = pair->peer_capacity;
    pair->peer_segment = NULL;
}

static void retire(struct shm_pair *pair)
{
    doorbell_forget(pair);
    pair_advance(pair, PAIR_RETIRED);
    if (!pair->peer_segment)
        return;
    if (wakeup_finds_peer_reaped(pair))
        abandon_peer_segment(pair);
    else
        release_peer_ring(pair);
}

/* A peer that is fenced may still run. It must not find another pair's frames in its ring, or write to
 * another pair's control. So it has to release them, or be gone. */
static bool may_free(struct shm_pair *pair, bool may_probe)
{
    if (!pair->has_sent_handshake || (pair->out.control->is_released && !pair_awaits_handshake(pair)))
        return true;
    return may_probe && wakeup_finds_peer_gone(pair);
}

static void free_closed_pairs(struct shm_transport *transport, int64_t now)
{
    bool is_probe_due = now >= transport->probe_at;
    if (is_probe_due) {
        transport->probe_at = NEVER;
        unmap_abandoned_segment(transport);
    }
    struct shm_pair *pair, *next;
    DL_FOREACH_SAFE (transport->pairs, pair, next) {
        if (pair->state < PAIR_CLOSED)
            continue;
        bool may_probe = is_probe_due || pair->state == PAIR_CLOSED;
        retire(pair);
        if (may_free(pair, may_probe))
            pair_free(pair);
        else if (transport->probe_at == NEVER)
            transport->probe_at = now + PROBE_INTERVAL;
    }
    if (transport->abandoned_segment && transport->probe_at == NEVER)
        transport->probe_at = now + PROBE_INTERVAL;
}

bool pair_lifecycle_advance_all(struct shm_transport *transport, int64_t now)
{
    bool busy = false;
    transport->has_state_changes = false;
    if (now >= transport->retry_at)
        transport->retry_at = NEVER;
    struct shm_pair *pair;
    DL_FOREACH (transport->pairs, pair) {
        busy |= advance(pair);
    }
    free_closed_pairs(transport, now);
    return busy;
}

void pair_lifecycle_close_all(struct shm_transport *transport)
{
    while (transport->pairs) {
        struct shm_pair *pair = transport->pairs;
        pair->channel.operations->close(&pair->channel);
        retire(pair);
        /* Closing may have taken in a handshake. Its new pair must not get this one's memory. */
        DL_DELETE(transport->pairs, pair);
        free(pair);
    }
    unmap_abandoned_segment(transport);
}
