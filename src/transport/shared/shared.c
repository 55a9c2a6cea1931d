/* The shared-memory transport: moves frames through the pairs' rings, and puts a process to sleep and wakes
 * it. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "transport/shared/pair.h"
#include "transport/shortage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

/* A message is cut into pieces so that the receiver copies one out while the sender copies the next in. */
enum { SMALL_PIECE = 4096, PIECES = 8, EVENTS_AT_ONCE = 64 };
enum { MOST_CLAIMED = 24 * 1024, CLAIMED_AT_ONCE = 1024 };
/* A waker does not fence between publishing and looking for a sleeper, so each can miss the other's last
 * store. A sleeper therefore looks again after this time, when any such store has long been visible. */
#define SETTLING_TIME (1 * MILLISECOND)
/* In nanoseconds. A cache line takes about 25 between cores that share a cache, and over 100 between others.
 */
enum { SLOW_CROSSING = 85 };

static struct shared_transport *shared(struct transport *transport)
{
    return container_of(transport, struct shared_transport, transport);
}

static COLD void wake(struct pair *pair)
{
    if (!atomic_exchange(&pair->theirs->wake_for, 0) || pair->state != PAIR_OPEN)
        return;
    /* If the socket is full, a wake-up is waiting already. If the peer has gone, reading it will show that.
     */
    if (send(pair->socket, "", 1, MSG_NOSIGNAL) < 0 && shortage_is_cause_of(errno))
        shortage_exit("wake a process of this host", errno, LIMIT_DESCRIPTOR, 0);
}

static inline void wake_if_asleep(struct pair *pair, uint32_t reason)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&pair->theirs->wake_for, memory_order_relaxed) & reason))
        wake(pair);
}

static uint32_t piece_for(const struct pair *pair, size_t wanted)
{
    size_t most = pair->out.bulk_size / PIECES;
    size_t piece = pair->transport->setup.oversubscribed
                       ? most
                       : (wanted / PIECES + SMALL_PIECE - 1) / SMALL_PIECE * SMALL_PIECE;
    if (piece > most)
        piece = most;
    return (uint32_t)(wanted < piece ? wanted : piece);
}

/* The peer has read the bulk area last, so each line of it must cross back before it can be written. A
 * process that has sent a longer message claims the lines for another while it has nothing to do.
 */
static void expect_another(struct pair *pair, size_t bytes)
{
    pair->claimed = 0;
    if (bytes > pair->to_claim && !pair->transport->setup.oversubscribed && !pair->channel.is_far)
        pair->to_claim = bytes < MOST_CLAIMED ? (uint32_t)bytes : MOST_CLAIMED;
}

static void claim_some(struct pair *pair)
{
    ring_claim(&pair->out, pair->claimed, CLAIMED_AT_ONCE);
    pair->claimed += CLAIMED_AT_ONCE;
    if (pair->claimed >= pair->to_claim)
        pair->to_claim = 0;
}

/* The peer's position comes from its cache, so reading it also tells how far away it is. The topology does
 * not, since a scheduler or a hypervisor may move either process. */
static __attribute__((noinline)) bool look_for_room(struct pair *pair)
{
    pair_populate_if_used(pair);
    uint32_t limit = pair->out.cell_limit;
    int64_t first = clock_now(), second = clock_now();
    bool has_room = ring_has_room(&pair->out);
    int64_t crossing = (clock_now() - second) - (second - first);
    if (pair->out.cell_limit != limit && !pair->transport->setup.oversubscribed) {
        pair->slow_crossings = (uint8_t)(pair->slow_crossings << 1 | (crossing > SLOW_CROSSING));
        pair->channel.is_far = __builtin_popcount(pair->slow_crossings) > 4;
    }
    return has_room;
}

static bool reserve(struct channel *channel, size_t wanted, struct frame_space *space)
{
    struct pair *pair = container_of(channel, struct pair, channel);
    if (unlikely(pair->state != PAIR_OPEN))
        return false;
    pair->reserved_bytes = (uint32_t)wanted;
    if (unlikely(wanted > CLAIMED_AT_ONCE)) {
        pair->reserved_bytes = piece_for(pair, wanted);
        expect_another(pair, wanted);
    }
    pair->wants_room =
        unlikely(!ring_reserve(&pair->out, pair->reserved_bytes, space)) && !look_for_room(pair);
    return !pair->wants_room;
}

static void commit(struct channel *channel)
{
    struct pair *pair = container_of(channel, struct pair, channel);
    ring_publish(&pair->out, pair->reserved_bytes);
    wake_if_asleep(pair, WAKE_FOR_FRAMES);
}

/* Either the peer's last reading sees the frames, or this sees that it has stopped listening. */
static bool is_certain(struct channel *channel)
{
    atomic_thread_fence(memory_order_seq_cst);
    return container_of(channel, struct pair, channel)->theirs->listens;
}

static void drain(struct channel *channel)
{
    pair_set_state(container_of(channel, struct pair, channel), PAIR_ENDING);
}

static void close_channel(struct channel *channel)
{
    pair_hang_up(container_of(channel, struct pair, channel));
}

const struct channel_operations pair_operations = {.reserve = reserve,
                                                   .commit = commit,
                                                   .is_certain = is_certain,
                                                   .register_buffer = pair_register_buffer,
                                                   .deregister_buffer = pair_deregister_buffer,
                                                   .get = pair_get,
                                                   .drain = drain,
                                                   .close = close_channel};

static COLD bool refuse_frame(struct pair *pair)
{
    pair_set_error(pair, EPROTO, "it sent a frame that is longer than the ring allows");
    pair_set_state(pair, PAIR_ENDING);
    return false;
}

static inline bool deliver(struct pair *pair)
{
    struct cell *cell = ring_peek(&pair->in);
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

/* One frame from each pair, so that a waiter returns as soon as it has its own, and later messages find their
 * receives posted. */
static bool poll_pairs(struct transport *transport)
{
    bool busy = false;
    for (struct pair *pair = shared(transport)->pairs; pair; pair = pair->next) {
        if (unlikely(pair->state != PAIR_OPEN))
            continue;
        if (deliver(pair))
            busy = true;
        else if (unlikely(pair->exposed))
            busy |= pair_help(pair);
        else if (unlikely(pair->to_claim))
            claim_some(pair);
    }
    return busy;
}

static bool tidy(struct shared_transport *transport)
{
    bool busy = false;
    struct pair *pair, *next;
    transport->untidy = false;
    transport->armed_at = clock_now();
    DL_FOREACH (transport->pairs, pair) {
        if (pair->state < PAIR_OPEN) {
            pair_introduce(pair);
            busy |= pair->state == PAIR_OPEN;
        }
        /* A peer that was declared ended but still runs must not hold us here. */
        for (int i = 0; i < RING_CELLS && pair->state == PAIR_ENDING && deliver(pair); i++)
            busy = true;
        if (pair->state == PAIR_ENDING) {
            transport->setup.events->closed(&pair->channel);
            busy = true;
        }
    }
    DL_FOREACH_SAFE (transport->pairs, pair, next) {
        if (pair->state == PAIR_CLOSED)
            pair_free(&transport->pairs, pair);
    }
    return busy;
}

static bool poll_connections(struct transport *base)
{
    struct shared_transport *transport = shared(base);
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(base->descriptor, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr)
            pair_hear(events[i].data.ptr);
        else
            pair_accept_all(transport);
    }
    /* The caller counts on having seen every connection that was made before the call. */
    if (count == EVENTS_AT_ONCE) {
        struct pair *stranger, *next;
        DL_FOREACH_SAFE (transport->strangers, stranger, next) {
            pair_hear(stranger);
        }
        pair_accept_all(transport);
    }
    return (transport->untidy && tidy(transport)) || count > 0;
}

static int64_t arm(struct transport *base)
{
    struct shared_transport *transport = shared(base);
    bool settling = false;
    struct pair *pair;
    DL_FOREACH (transport->pairs, pair) {
        if (pair->state == PAIR_ENDING)
            return 0;
        if (pair->state != PAIR_OPEN)
            continue;
        uint32_t reasons = WAKE_FOR_FRAMES | (pair->wants_room ? WAKE_FOR_ROOM : 0);
        settling |= atomic_exchange(&pair->mine->wake_for, reasons) != reasons;
        if (ring_peek(&pair->in))
            return 0;
        if (pair->wants_room && ring_has_room(&pair->out)) {
            pair->wants_room = false;
            return 0;
        }
    }
    int64_t now = clock_now();
    if (settling)
        transport->armed_at = now;
    if (now - transport->armed_at < SETTLING_TIME)
        return SETTLING_TIME;
    /* No descriptor tells when a pair that is still connecting can go on, so it is tried after each settling
     * time. */
    return transport->untidy ? 0 : NEVER;
}

static void disarm(struct transport *transport)
{
    struct pair *pair;
    DL_FOREACH (shared(transport)->pairs, pair) {
        if (pair->state == PAIR_OPEN)
            atomic_store_explicit(&pair->mine->wake_for, 0, memory_order_relaxed);
    }
}

static bool reaches(const struct transport *transport, const struct contact *peer)
{
    return peer->host == container_of(transport, struct shared_transport, transport)->setup.host;
}

static struct channel *connect_to(struct transport *transport, const struct contact *peer, void *owner)
{
    struct pair *pair = pair_connect(shared(transport), peer);
    pair->channel.owner = owner;
    return &pair->channel;
}

static void close_transport(struct transport *base)
{
    struct shared_transport *transport = shared(base);
    while (transport->pairs)
        pair_free(&transport->pairs, transport->pairs);
    while (transport->strangers)
        pair_free(&transport->strangers, transport->strangers);
    close(transport->listener);
    close(base->descriptor);
    free(transport);
}

struct transport *shared_transport_open(const struct transport_setup *setup, char *problem)
{
    static const struct transport_operations operations = {.reaches = reaches,
                                                           .connect = connect_to,
                                                           .poll = poll_pairs,
                                                           .poll_connections = poll_connections,
                                                           .arm = arm,
                                                           .disarm = disarm,
                                                           .close = close_transport};
    struct shared_transport *transport = memory_allocate(sizeof *transport);
    *transport = (struct shared_transport){.transport = {.operations = &operations,
                                                         .descriptor = epoll_create1(EPOLL_CLOEXEC),
                                                         .shares_memory = true},
                                           .setup = *setup,
                                           .listener = -1};
    if (transport->transport.descriptor < 0 || !pair_listen(transport)) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot listen for the processes of this host: %s",
                 limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        close_transport(&transport->transport);
        return NULL;
    }
    /* Under Yama, this lets the other children of our launcher make direct copies. */
    prctl(PR_SET_PTRACER, (unsigned long)getppid());
    return &transport->transport;
}
