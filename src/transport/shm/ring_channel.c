#include "transport/shm/ring_channel.h"

#include "base/settings.h"
#include "transport/shm/cma.h"
#include "transport/shm/doorbell.h"
#include "transport/shm/segment.h"
#include "transport/shm/wakeup.h"

#include <errno.h>
#include <sys/param.h>
#include <utlist.h>

/* A message is cut into fragments so that the receiver copies one out while the sender copies the next in. */
enum { FRAGMENT_UNIT = 4096, FRAGMENTS = 8, MAX_FRAGMENT = 32 * 1024 };
enum { MAX_PREFETCHED = 24 * 1024, PREFETCHED_AT_ONCE = 1024 };
enum { MAX_EXPECTED_AT_ONCE = 32 }; /* before the other pairs have their turn */
enum { ALWAYS_CACHED = 512 };       /* no shorter payload is written with nontemporal stores */
enum { POPULATED_AFTER = 8 * 1024 };

/* Sending */

static uint32_t fragment_bytes(const struct shm_pair *pair, size_t wanted)
{
    if (wanted <= FRAGMENT_UNIT)
        return (uint32_t)wanted;
    size_t fragment = MAX_FRAGMENT;
    /* On an oversubscribed host the two copies do not overlap, so the largest fragment is best. */
    if (!pair->transport->setup.oversubscribed)
        fragment = MIN(fragment, roundup(wanted / FRAGMENTS, FRAGMENT_UNIT));
    return (uint32_t)MIN(wanted, fragment);
}

/* A peer has read the bulk area last, so each cache line of it must come back to this core before it can be
 * written. A process that has sent a longer message will probably send another, so it prefetches the lines
 * for that while it has nothing to do. */
static void plan_prefetch(struct shm_pair *pair, size_t bytes)
{
    struct shm_transport *transport = pair->transport;
    transport->prefetched = 0;
    if (bytes > transport->to_prefetch && !transport->setup.oversubscribed &&
        !pair->channel.prefers_nontemporal)
        transport->to_prefetch = (uint32_t)MIN(bytes, MAX_PREFETCHED);
}

static inline void prefetch_bulk(const struct shm_transport *transport, uint32_t start, uint32_t bytes)
{
    uint32_t end = MIN(start + bytes, BULK_BYTES);
    for (uint32_t offset = start; offset < end; offset += CACHE_LINE_BYTES)
        __builtin_prefetch(&transport->segment->bulk[offset], 1);
}

static __attribute__((noinline)) void prefetch_some(struct shm_transport *transport)
{
    prefetch_bulk(transport, bulk_pool_next_offset(transport->bulk_pool) + transport->prefetched,
                  PREFETCHED_AT_ONCE);
    transport->prefetched += PREFETCHED_AT_ONCE;
    if (transport->prefetched >= transport->to_prefetch)
        transport->to_prefetch = 0;
}

/* Otherwise the next hundred messages to reach a new page would each wait for a fault. */
static void populate_if_used(struct shm_transport *transport, struct bulk_space space)
{
    if (transport->is_populated || transport->setup.oversubscribed || space.offset < POPULATED_AFTER)
        return;
    transport->is_populated = true;
    shm_segment_populate_bulk(transport->segment, (size_t)transport->bulk_pool->ring_share * BULK_UNIT);
}

/* The peer's position comes from its cache, so the time that reading it takes shows how far away its core is.
 */
static void read_position(struct shm_pair *pair)
{
    uint32_t old_position = pair->out.consumed;
    struct core_distance_timer timer = core_distance_start();
    ring_read_position(&pair->out);
    int64_t transfer_time = core_distance_stop(timer);
    if (pair->out.consumed == old_position)
        return;
    core_distance_add(&pair->distance, transfer_time);
    pair->channel.prefers_nontemporal = core_distance_is_far(pair->distance);
}

static bool has_room_for_cell(struct shm_pair *pair)
{
    if (pair->out.published != pair->out.limit)
        return true;
    /* On an oversubscribed host only long payloads gain enough to pay for the timing. */
    if (pair->transport->setup.oversubscribed)
        ring_read_position(&pair->out);
    else
        read_position(pair);
    /* At each round of the ring, so that no extent gets too old for its count of frames to be compared. */
    bulk_pool_release(pair->transport->bulk_pool, &pair->out);
    return cell_pool_make_room(&pair->transport->cell_pool, &pair->out);
}

static inline void reserve_in_cell(struct shm_pair *pair, size_t bytes, struct frame_space *space)
{
    struct cell *cell = &pair->out.cells[pair->out.cell];
    pair->reserved.bytes = (uint32_t)bytes;
    *space = (struct frame_space){.header = cell->header, .payload = cell->payload, .payload_bytes = bytes};
}

static bool reserve_in_bulk(struct shm_pair *pair, size_t wanted, struct frame_space *space)
{
    struct shm_transport *transport = pair->transport;
    uint32_t fragment = fragment_bytes(pair, wanted);
    pair->reserved = bulk_pool_find(transport->bulk_pool, &pair->out, fragment);
    if (pair->reserved.bytes < fragment) {
        read_position(pair);
        pair->reserved = bulk_pool_reclaim(transport->bulk_pool, &pair->out, fragment);
    }
    if (!pair->reserved.bytes)
        return false;
    if (wanted > PREFETCHED_AT_ONCE)
        plan_prefetch(pair, wanted);
    *space = (struct frame_space){.header = pair->out.cells[pair->out.cell].header,
                                  .payload = &transport->segment->bulk[pair->reserved.offset],
                                  .payload_bytes = pair->reserved.bytes};
    return true;
}

static __attribute__((noinline)) bool reserve_slowly(struct shm_pair *pair, size_t wanted,
                                                     struct frame_space *space)
{
    if (pair->state != PAIR_OPEN)
        return false;
    bool has_room = has_room_for_cell(pair);
    if (has_room && wanted <= CELL_INLINE_BYTES)
        reserve_in_cell(pair, wanted, space);
    else if (has_room)
        has_room = reserve_in_bulk(pair, wanted, space);
    if (!has_room)
        doorbell_await_room(pair);
    return has_room;
}

/* Nothing that another process reads is written before commit. */
static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct shm_pair *pair = pair_of(channel);
    if (unlikely(wanted > CELL_INLINE_BYTES || pair->out.published == pair->out.limit ||
                 pair->state != PAIR_OPEN))
        return reserve_slowly(pair, wanted, space);
    reserve_in_cell(pair, wanted, space);
    return true;
}

static size_t room(struct channel *channel)
{
    struct shm_pair *pair = pair_of(channel);
    if (pair->state != PAIR_OPEN)
        return 0;
    read_position(pair);
    bulk_pool_release(pair->transport->bulk_pool, &pair->out);
    return bulk_pool_room(pair->transport->bulk_pool, &pair->out);
}

static inline void publish(struct shm_pair *pair)
{
    ring_publish(&pair->out, pair->reserved.bytes, &pair->in);
    if (unlikely(doorbell_is_needed(pair)))
        doorbell_ring(pair);
}

static __attribute__((noinline)) void commit_in_bulk(struct shm_pair *pair)
{
    struct shm_transport *transport = pair->transport;
    struct bulk_space space = pair->reserved;
    pair->out.cells[pair->out.cell].bulk_offset = space.offset;
    publish(pair);
    /* The peer has no need to wait for the rest. */
    bulk_pool_take(transport->bulk_pool, &pair->out, space);
    populate_if_used(transport, space);
    if (space.bytes < ALWAYS_CACHED ||
        (space.bytes <= PREFETCHED_AT_ONCE && !pair->channel.prefers_nontemporal))
        prefetch_bulk(transport, pair->out.bulk_end, space.bytes);
}

static void commit(struct channel *channel)
{
    struct shm_pair *pair = pair_of(channel);
    if (likely(pair->reserved.bytes <= CELL_INLINE_BYTES))
        publish(pair);
    else
        commit_in_bulk(pair);
}

/* Either the peer's last reading sees the frames, or this sees that it has stopped reading. */
static bool is_delivery_certain(struct channel *channel)
{
    atomic_thread_fence(memory_order_seq_cst);
    return pair_of(channel)->out.control->is_reading;
}

static void drain(struct channel *channel)
{
    pair_advance(pair_of(channel), PAIR_DRAINING);
}

static void close_channel(struct channel *channel)
{
    struct shm_pair *pair = pair_of(channel);
    if (pair->state >= PAIR_CLOSED)
        return;
    cma_abandon_pending_get(pair);
    pair->transport->registered -= pair->registered;
    pair->registered = 0;
    pair_advance(pair, PAIR_CLOSED);
    pair->out.control->is_closed = true;
    doorbell_ring(pair);
}

const struct channel_operations ring_channel_operations = {.reserve = reserve,
                                                           .room = room,
                                                           .commit = commit,
                                                           .is_delivery_certain = is_delivery_certain,
                                                           .register_buffer = cma_register_buffer,
                                                           .deregister_buffer = cma_deregister_buffer,
                                                           .get = cma_get,
                                                           .drain = drain,
                                                           .close = close_channel};

/* Receiving */

static COLD bool refuse_frame(struct shm_pair *pair)
{
    pair_fail(pair, EPROTO, "it sent a frame that lies outside its shared memory");
    return false;
}

static COLD void report_room(struct shm_pair *pair)
{
    if (atomic_exchange(&pair->in.control->wants_room, false))
        wakeup_if_asleep(pair->transport, pair->peer_segment, &pair->peer_address);
}

/* Its first lines then cross while the frame is being matched. */
static inline void prefetch_payload(const unsigned char *payload, uint32_t bytes)
{
    for (uint32_t offset = 0; offset < MIN(bytes, PREFETCHED_AT_ONCE); offset += CACHE_LINE_BYTES)
        __builtin_prefetch(payload + offset);
}

static ALWAYS_INLINE bool deliver(struct shm_pair *pair)
{
    uint64_t tag;
    if (!ring_peek(&pair->in, &tag)) {
        ring_note_empty(&pair->in);
        return false;
    }
    ring_note_frame(&pair->in, tag);
    const struct cell *cell = pair->in.cell;
    const unsigned char *payload = cell->payload;
    uint32_t bytes = tag_field(tag, TAG_PAYLOAD_BYTES);
    if (unlikely(bytes > CELL_INLINE_BYTES)) {
        uint32_t offset = cell->bulk_offset;
        if (offset > BULK_BYTES - bytes)
            return refuse_frame(pair);
        payload = &pair->peer_segment->bulk[offset];
        prefetch_payload(payload, bytes);
    }
    /* A peer that answers polls each cell before it is written, so prefetching that for writing only moves it
     * to and fro. That shows between far cores, and with two lines. */
    if (unlikely(pair->channel.prefers_nontemporal || pair->in.used_second_line))
        pair->out.skips_write_ahead = bytes < ALWAYS_CACHED && ring_is_answer(&pair->out, tag);
    if (unlikely(tag_field(tag, TAG_NEXT) >= pair->in.cell_count))
        return refuse_frame(pair);
    pair->transport->setup.events->received(&pair->channel, cell->header, payload, bytes);
    ring_consume(&pair->in, tag);
    atomic_signal_fence(memory_order_seq_cst); /* see SETTLING_TIME in doorbell.c */
    if (unlikely(atomic_load_explicit(&pair->in.control->wants_room, memory_order_relaxed)))
        report_room(pair);
    return true;
}

static __attribute__((noinline)) void deliver_expected(struct shm_pair *pair)
{
    for (int count = 0; count < MAX_EXPECTED_AT_ONCE && pair->channel.expects_frame; count++) {
        pair->channel.expects_frame = false;
        if (pair->state >= PAIR_DRAINING || !deliver(pair))
            return;
    }
}

static ALWAYS_INLINE bool serve(struct shm_pair *pair)
{
    if (unlikely(pair->state >= PAIR_DRAINING))
        return false;
    if (!deliver(pair))
        return unlikely(pair->registered) && cma_serve_request(pair);
    if (pair->channel.expects_frame)
        deliver_expected(pair);
    return true;
}

static __attribute__((noinline)) bool serve_signalled_pairs(struct shm_transport *transport)
{
    bool busy = doorbell_has_rung(transport) && doorbell_answer(transport);
    struct shm_pair *pair, *next;
    DL_FOREACH_SAFE2 (transport->signalled, pair, next, next_watched) {
        if (serve(pair)) {
            busy = true;
            doorbell_note_busy(pair);
        } else {
            doorbell_note_empty(pair);
        }
    }
    return busy;
}

bool ring_channel_poll_all(struct transport *base)
{
    struct shm_transport *transport = shm_transport_of(base);
    bool busy = false;
    for (struct shm_pair *pair = transport->polled; pair; pair = pair->next_watched)
        busy |= serve(pair);
    if (unlikely(transport->signalled || doorbell_has_rung(transport)))
        return serve_signalled_pairs(transport) || busy;
    if (unlikely(transport->to_prefetch) && !busy)
        prefetch_some(transport);
    return busy;
}

bool ring_channel_deliver_rest(struct shm_pair *pair)
{
    /* At most one ring's worth: a peer that was declared failed but still runs must not hold us here. */
    int delivered = 0;
    while (delivered < RING_MAX_FRAMES && pair->state == PAIR_DRAINING && deliver(pair))
        delivered++;
    return delivered > 0;
}
