/* Opens and closes the transport, handles its sockets, and prepares for sleep. */
#include "transport/shm/shm_transport.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "transport/shm/connection.h"
#include "transport/shm/ring_channel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <utlist.h>

enum { EVENTS_AT_ONCE = 64 };

/* A waker does not fence between publishing and looking for a sleeper, so each can miss the other's last
 * store. A sleeper therefore looks again after this time, when any such store has long been visible. */
#define SETTLING_TIME (1 * MILLISECOND)

static bool handle_state_changes(struct shm_transport *transport)
{
    bool busy = false;
    struct shm_pair *pair, *next;
    transport->has_state_changes = false;
    transport->armed_at = clock_now();
    DL_FOREACH (transport->pairs, pair) {
        if (pair->state < PAIR_OPEN) {
            shm_continue_connecting(pair);
            busy |= pair->state == PAIR_OPEN;
        }
        if (pair->state == PAIR_DRAINING)
            busy |= ring_channel_deliver_rest(pair);
        /* A handler may have closed it meanwhile. */
        if (pair->state == PAIR_DRAINING) {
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
    struct shm_transport *transport = shm_transport_of(base);
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(base->descriptor, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr)
            shm_on_socket_readable(events[i].data.ptr);
        else
            shm_accept_all(transport);
    }
    /* The caller counts on having seen every connection that was made before the call. */
    if (count == EVENTS_AT_ONCE) {
        struct shm_pair *pair, *next;
        DL_FOREACH_SAFE (transport->unauthenticated, pair, next) {
            shm_on_socket_readable(pair);
        }
        shm_accept_all(transport);
    }
    bool changed = transport->has_state_changes && handle_state_changes(transport);
    return changed || count > 0;
}

static int64_t arm(struct transport *base)
{
    struct shm_transport *transport = shm_transport_of(base);
    bool settling = false;
    struct shm_pair *pair;
    DL_FOREACH (transport->pairs, pair) {
        if (pair->state == PAIR_DRAINING)
            return 0;
        if (pair->state != PAIR_OPEN)
            continue;
        uint32_t reasons = WAKE_FOR_FRAMES;
        if (pair->wants_room)
            reasons |= WAKE_FOR_ROOM;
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
    return transport->has_state_changes ? 0 : NEVER;
}

static void disarm(struct transport *transport)
{
    struct shm_pair *pair;
    DL_FOREACH (shm_transport_of(transport)->pairs, pair) {
        if (pair->state == PAIR_OPEN)
            atomic_store_explicit(&pair->mine->wake_for, 0, memory_order_relaxed);
    }
}

static bool reaches(const struct transport *transport, const struct contact *peer)
{
    return peer->host == container_of(transport, struct shm_transport, transport)->setup.host;
}

static struct channel *connect_to(struct transport *transport, const struct contact *peer, void *owner)
{
    struct shm_pair *pair = shm_connect(shm_transport_of(transport), peer);
    pair->channel.owner = owner;
    return &pair->channel;
}

static void close_transport(struct transport *base)
{
    struct shm_transport *transport = shm_transport_of(base);
    while (transport->pairs)
        pair_free(&transport->pairs, transport->pairs);
    while (transport->unauthenticated)
        pair_free(&transport->unauthenticated, transport->unauthenticated);
    close(transport->listener);
    close(base->descriptor);
    free(transport);
}

struct transport *shm_transport_open(const struct transport_setup *setup, char *problem)
{
    static const struct transport_operations operations = {.reaches = reaches,
                                                           .connect = connect_to,
                                                           .poll = ring_channel_poll_all,
                                                           .poll_connections = poll_connections,
                                                           .arm = arm,
                                                           .disarm = disarm,
                                                           .close = close_transport};
    struct shm_transport *transport = memory_allocate(sizeof *transport);
    *transport = (struct shm_transport){.transport = {.operations = &operations,
                                                      .descriptor = epoll_create1(EPOLL_CLOEXEC),
                                                      .shares_memory = true},
                                        .setup = *setup,
                                        .listener = -1};
    if (transport->transport.descriptor < 0 || !shm_listen(transport)) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot listen for the processes of this host: %s",
                 limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        close_transport(&transport->transport);
        return NULL;
    }
    /* Under Yama, this lets the launcher's other descendants make direct copies. The parent may be a wrapper.
     */
    prctl(PR_SET_PTRACER, (unsigned long)(setup->launcher_pid ? setup->launcher_pid : getppid()));
    return &transport->transport;
}
