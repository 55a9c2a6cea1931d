#include "transport/shm/ring_channel.h"

#include "base/clock.h"
#include "transport/resource_shortage.h"
#include "transport/shm/cma.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>

/* A message is cut into fragments so that the receiver copies one out while the sender copies the next in. */
enum { FRAGMENT_UNIT = 4096, FRAGMENTS = 8 };
enum { MAX_PREFETCHED = 24 * 1024, PREFETCHED_AT_ONCE = 1024 };
/* In nanoseconds. A cache line takes about 25 between cores that share a cache, and over 100 between others.
 */
enum { SLOW_LINE_TRANSFER = 85 };
enum { TIMED_TRANSFERS = 8 }; /* the bits of slow_transfers */

static COLD void wake(struct shm_pair *pair)
{
    if (!atomic_exchange(&pair->theirs->wake_for, 0) || pair->state != PAIR_OPEN)
        return;
    /* If the socket is full, a wake-up is waiting already. If the peer has gone, reading it will show that.
     */
    if (send(pair->socket, "", 1, MSG_NOSIGNAL) < 0 && shortage_is_cause_of(errno))
        shortage_exit("wake a process of this host", errno, LIMIT_DESCRIPTOR, 0);
}

/* There is no fence for the processor here, only for the compiler; see SETTLING_TIME in shm_transport.c. */
static inline void wake_if_asleep(struct shm_pair *pair, uint32_t reason)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&pair->theirs->wake_for, memory_order_relaxed) & reason))
        wake(pair);
}

static uint32_t fragment_bytes(const struct shm_pair *pair, size_t wanted)
{
    size_t fragment = pair->out.bulk_size / FRAGMENTS;
    /* On an oversubscribed host the two copies do not overlap, so the largest fragment is best. */
    if (!pair->transport->setup.oversubscribed)
        fragment = MIN(fragment, roundup(wanted / FRAGMENTS, FRAGMENT_UNIT));
    return (uint32_t)MIN(wanted, fragment);
}

/* The peer has read the bulk area last, so each cache line of it must come back to this core before it can be
 * written. A process that has sent a longer message will probably send another, so it prefetches the lines
 * for that while it has nothing to do. */
static void plan_prefetch(struct shm_pair *pair, size_t bytes)
{
    pair->prefetched = 0;
    if (bytes > pair->to_prefetch && !pair->transport->setup.oversubscribed &&
        !pair->channel.prefers_nontemporal)
        pair->to_prefetch = (uint32_t)MIN(bytes, MAX_PREFETCHED);
}

static void prefetch_some(struct shm_pair *pair)
{
    ring_prefetch_bulk(&pair->out, pair->prefetched, PREFETCHED_AT_ONCE);
    pair->prefetched += PREFETCHED_AT_ONCE;
    if (pair->prefetched >= pair->to_prefetch)
        pair->to_prefetch = 0;
}

/* The peer's position comes from its cache, so the time that reading it takes shows how far away its core is.
 * The topology does not, since a scheduler or a hypervisor may move either process. */
static __attribute__((noinline)) bool look_for_room(struct shm_pair *pair)
{
    pair_populate_if_used(pair);
    uint32_t old_limit = pair->out.cell_limit;
    int64_t first_reading = clock_now();
    int64_t start = clock_now();
    bool has_room = ring_has_room(&pair->out);
    int64_t clock_cost = start - first_reading;
    int64_t transfer_time = clock_now() - start - clock_cost;

    /* If the position is unchanged, its line was in this core's cache already. */
    if (pair->out.cell_limit != old_limit && !pair->transport->setup.oversubscribed) {
        pair->slow_transfers = (uint8_t)(pair->slow_transfers << 1);
        if (transfer_time > SLOW_LINE_TRANSFER)
            pair->slow_transfers |= 1;
        pair->channel.prefers_nontemporal = __builtin_popcount(pair->slow_transfers) > TIMED_TRANSFERS / 2;
    }
    return has_room;
}

static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct shm_pair *pair = pair_of(channel);
    if (unlikely(pair->state != PAIR_OPEN))
        return false;
    pair->reserved_bytes = (uint32_t)wanted;
    if (unlikely(wanted > PREFETCHED_AT_ONCE)) {
        pair->reserved_bytes = fragment_bytes(pair, wanted);
        plan_prefetch(pair, wanted);
    }
    pair->wants_room =
        unlikely(!ring_reserve(&pair->out, pair->reserved_bytes, space)) && !look_for_room(pair);
    return !pair->wants_room;
}

static void commit(struct channel *channel)
{
    struct shm_pair *pair = pair_of(channel);
    ring_publish(&pair->out, pair->reserved_bytes);
    wake_if_asleep(pair, WAKE_FOR_FRAMES);
}

/* Either the peer's last reading sees the frames, or this sees that it has stopped reading. */
static bool is_delivery_certain(struct channel *channel)
{
    atomic_thread_fence(memory_order_seq_cst);
    return pair_of(channel)->theirs->is_reading;
}

static void drain(struct channel *channel)
{
    pair_set_state(pair_of(channel), PAIR_DRAINING);
}

static void close_channel(struct channel *channel)
{
    pair_close(pair_of(channel));
}

const struct channel_operations ring_channel_operations = {.reserve = reserve,
                                                           .commit = commit,
                                                           .is_delivery_certain = is_delivery_certain,
                                                           .register_buffer = cma_register_buffer,
                                                           .deregister_buffer = cma_deregister_buffer,
                                                           .get = cma_get,
                                                           .drain = drain,
                                                           .close = close_channel};

static COLD bool refuse_frame(struct shm_pair *pair)
{
    pair_set_error(pair, EPROTO, "it sent a frame that is longer than the ring allows");
    pair_set_state(pair, PAIR_DRAINING);
    return false;
}

static inline bool deliver(struct shm_pair *pair)
{
    struct ring_cell *cell = ring_peek(&pair->in);
    if (!cell)
        return false;
    uint32_t bytes = cell->payload_bytes;
    if (unlikely(!ring_can_hold(&pair->in, bytes)))
        return refuse_frame(pair);
    pair->transport->setup.events->received(&pair->channel, cell->header,
                                            ring_place_payload(&pair->in, cell, bytes), bytes);
    ring_consume(&pair->in);
    wake_if_asleep(pair, WAKE_FOR_ROOM);
    return true;
}

bool ring_channel_poll_all(struct transport *transport)
{
    bool busy = false;
    for (struct shm_pair *pair = shm_transport_of(transport)->pairs; pair; pair = pair->next) {
        if (unlikely(pair->state != PAIR_OPEN))
            continue;
        if (deliver(pair))
            busy = true;
        else if (unlikely(pair->registered))
            busy |= cma_serve_request(pair);
        else if (unlikely(pair->to_prefetch))
            prefetch_some(pair);
    }
    return busy;
}

bool ring_channel_deliver_rest(struct shm_pair *pair)
{
    /* At most one ring's worth: a peer that was declared failed but still runs must not hold us here. */
    int delivered = 0;
    while (delivered < RING_CELLS && pair->state == PAIR_DRAINING && deliver(pair))
        delivered++;
    return delivered > 0;
}
