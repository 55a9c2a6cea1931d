/* The transport as the engine sees it: polling, and sleeping without missing anything. */
#include "transport/ofi/ofi_transport.h"

#include "base/clock.h"
#include "transport/ofi/bulk_endpoint.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_close.h"
#include "transport/ofi/connection_table.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/msg_link.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/post.h"
#include "transport/ofi/provider_socket.h"
#include "transport/ofi/rdm_link.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* For what no descriptor signals. */
#define MIN_RETRY_INTERVAL (50 * MICROSECOND)
#define MAX_RETRY_INTERVAL (10 * MILLISECOND)
/* Timers that are due at nearly the same time run together, since that looks at every connection. */
#define TIMER_RESOLUTION (500 * MICROSECOND)

/* Polling */

static void serve(struct ofi_connection *connection)
{
    bool has_received = receiver_deliver(connection);
    receiver_post(connection);
    connection->ofi->links->serve(connection);
    post_waiting(connection);
    if (likely(!connection->sender.owes_ack && !connection->sender.owes_answer))
        return;
    /* If the sender has died, a word to it makes its kernel drop what is still on the way. So over TCP it is
     * told only when nothing more comes. By then a reply has often carried the acknowledgement. */
    if (has_received && connection->ofi->provider.kind->uses_tcp)
        busy_list_add(connection);
    else
        post_ack(connection);
}

static void serve_busy(struct ofi_transport *ofi)
{
    /* One that is marked again goes to the end of the list, and waits for the next poll. */
    struct ofi_connection *connection;
    int count;
    DL_COUNT2(ofi->busy, connection, count, busy_next);
    for (; count > 0 && ofi->busy; count--) {
        connection = ofi->busy;
        busy_list_remove(connection);
        serve(connection);
    }
    receiver_post_shared(ofi);
}

static bool poll_frames(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    if (!ofi->connections)
        return false;
    cq_poll(ofi);
    if (unlikely(ofi->bulk.operations || ofi->bulk.must_close) && !ofi->is_exiting)
        bulk_poll(ofi);
    if (ofi->busy)
        serve_busy(ofi);
    bool progressed = ofi->progressed;
    ofi->progressed = false;
    return progressed;
}

/* Returns when the timer is due next. */
static int64_t run_timer(struct ofi_connection *connection, int64_t now)
{
    int64_t next_ending = NEVER, next_attempt = NEVER;
    if (connection_is_over(connection) || connection->phase == PHASE_LINGERING)
        next_ending = connection_check_ending(connection, now);
    if (!connection_is_over(connection) && connection->link.state != LINK_UP)
        next_attempt = connection->ofi->links->restore(connection, now);
    if (connection_is_over(connection))
        return next_ending;
    if (connection->sender.blocked_since || connection->gets.own)
        busy_list_add(connection);
    int64_t next_check = watch_check(connection, now);
    return MIN(MIN(next_ending, next_attempt), next_check);
}

/* A handler may close any channel, but that stays in the table for now. */
static void run_timers(struct ofi_transport *ofi, int64_t now)
{
    ofi->next_deadline = NEVER;
    FOR_EACH_CONNECTION (ofi, connection) {
        struct ofi_watch *watch = &connection->watch;
        if (watch->deadline <= now && connection->phase != PHASE_RETIRED) {
            watch->deadline = NEVER;
            int64_t next = run_timer(connection, now);
            watch->deadline = MIN(watch->deadline, next);
        }
        if (connection->phase != PHASE_RETIRED)
            ofi->next_deadline = MIN(ofi->next_deadline, MAX(watch->deadline, now + TIMER_RESOLUTION));
    }
}

static bool poll_connections(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    bool has_handled_events = ofi->links->poll(ofi);
    int64_t now = ofi->next_deadline == NEVER ? 0 : clock_now();
    if (now >= ofi->next_deadline)
        run_timers(ofi, now);
    if (ofi->has_retired)
        connection_free_retired(ofi);
    receiver_post_shared(ofi);
    bool progressed = has_handled_events || ofi->progressed;
    ofi->progressed = false;
    return progressed;
}

/* Sleeping */

/* The longer something has been awaited, the less often it is looked for. */
static int64_t retry_interval(int64_t awaited_since)
{
    enum { BACKOFF_DIVISOR = 4 };
    int64_t waited = awaited_since ? clock_now() - awaited_since : 0;
    return MIN(MIN_RETRY_INTERVAL + waited / BACKOFF_DIVISOR, MAX_RETRY_INTERVAL);
}

static bool must_be_polled(const struct ofi_transport *ofi)
{
    const struct ofi_provider *provider = &ofi->provider;
    bool lacks_receives =
        provider->shared_receives && ofi->shared_receives_posted < provider->shared_receive_count;
    return provider->main.descriptor < 0 || lacks_receives;
}

static int64_t longest_sleep(struct ofi_transport *ofi)
{
    int64_t sleep = ofi->next_deadline == NEVER ? NEVER : MAX(ofi->next_deadline - clock_now(), 0);
    const struct ofi_connection *connection;
    DL_FOREACH2 (ofi->busy, connection, busy_next) {
        if (connection->activity == CONNECTION_HAS_WORK)
            return 0;
        int64_t interval = retry_interval(connection->sender.awaited_since);
        sleep = MIN(sleep, interval);
    }
    if (!must_be_polled(ofi))
        return sleep;
    if (!ofi->idle_since)
        ofi->idle_since = clock_now();
    int64_t interval = retry_interval(ofi->idle_since);
    return MIN(sleep, interval);
}

static bool prepare_sleep(struct ofi_transport *ofi)
{
    return provider_prepare_sleep(&ofi->provider, &ofi->provider.main) &&
           (!ofi->bulk.domain.endpoint || provider_prepare_sleep(&ofi->provider, &ofi->bulk.domain));
}

static int64_t arm(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    if (ofi->is_woken)
        eventfd_read(ofi->wakeup_descriptor, &(eventfd_t){0});
    ofi->is_woken = false;
    /* Armed again without a disarm: a short sleep has run out, and what it waited for must be looked at. */
    bool retry_is_due = ofi->armed && (ofi->busy || must_be_polled(ofi));
    ofi->armed = true;
    bool has_work =
        retry_is_due || ofi->has_retired || ofi->requests || ofi->progressed || ofi->bulk.must_close;
    int64_t sleep = has_work ? 0 : longest_sleep(ofi);
    return sleep > 0 && prepare_sleep(ofi) ? sleep : 0;
}

static void disarm(struct transport *transport)
{
    ofi_transport_of(transport)->armed = false;
}

/* Opening and closing */

static bool poll_before_exit(struct transport *transport, bool tells_peers)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    ofi->is_exiting = true;
    /* The provider tcp moves the bytes of all its endpoints at once. */
    FOR_EACH_CONNECTION (ofi, connection)
        if (ofi->provider.kind->is_connected && msg_link_uses_buffers(connection))
            return false;
    FOR_EACH_CONNECTION (ofi, connection)
        if (tells_peers && connection->phase == PHASE_OWNED && connection->link.has_been_up)
            sender_close(connection);
    poll_frames(transport);
    poll_connections(transport);
    FOR_EACH_CONNECTION (ofi, connection)
        if (connection->phase == PHASE_LINGERING)
            return true;
    return false;
}

static void close_transport(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    FOR_EACH_CONNECTION (ofi, connection)
        connection_close(&connection->channel);
    while (ofi->connections && poll_before_exit(transport, false))
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    bulk_free(ofi);
    /* An endpoint cannot be closed while regions are bound to it. */
    if (provider_has_mr_mode(&ofi->provider, FI_MR_ENDPOINT))
        packet_pool_deregister(&ofi->pool);
    provider_stop(&ofi->provider);
    packet_pool_free(&ofi->pool);
    provider_close(&ofi->provider);
    handshake_forget_key(&ofi->acceptor.key);
    int descriptors[] = {ofi->transport.descriptor, ofi->wakeup_descriptor, ofi->reset_watch};
    for (size_t i = 0; i < array_length(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(ofi);
}

static bool reaches(UNUSED const struct transport *transport, const struct contact *peer)
{
    return peer->fabric.length != 0;
}

static const struct transport_operations operations = {
    .reaches = reaches,
    .connect = connection_connect,
    .poll = poll_frames,
    .poll_connections = poll_connections,
    .poll_before_exit = poll_before_exit,
    .arm = arm,
    .disarm = disarm,
    .close = close_transport,
};

static bool open_descriptors(struct ofi_transport *ofi)
{
    ofi->transport.descriptor = epoll_create1(EPOLL_CLOEXEC);
    ofi->wakeup_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ofi->transport.descriptor < 0 || ofi->wakeup_descriptor < 0)
        return false;
    if (ofi->provider.loses_data_on_reset) {
        ofi->reset_watch = epoll_create1(EPOLL_CLOEXEC);
        if (ofi->reset_watch < 0)
            return false;
    }
    int sources[] = {ofi->wakeup_descriptor, ofi->provider.event_descriptor, ofi->provider.main.descriptor};
    for (size_t i = 0; i < array_length(sources); i++)
        if (sources[i] >= 0 && epoll_ctl(ofi->transport.descriptor, EPOLL_CTL_ADD, sources[i],
                                         &(struct epoll_event){.events = EPOLLIN}))
            return false;
    return !ofi->provider.signals_completions ||
           socket_move_signal(ofi->provider.main.descriptor, ofi->transport.descriptor);
}

struct transport *ofi_transport_open(const struct transport_setup *setup, struct fabric_address *address,
                                     char *problem)
{
    if (sodium_init() < 0) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot start libsodium");
        return NULL;
    }
    struct ofi_transport *ofi = memory_allocate(sizeof *ofi);
    *ofi = (struct ofi_transport){.transport.operations = &operations,
                                  .events = setup->events,
                                  .acceptor = {.self = setup->self, .key = setup->key},
                                  .bulk.domain.descriptor = -1,
                                  .next_deadline = NEVER,
                                  .reset_watch = -1,
                                  .timeout = setup->timeout};
    if (!provider_open(&ofi->provider, setup, problem)) {
        free(ofi);
        return NULL;
    }
    ofi->links = ofi->provider.kind->is_connected ? &msg_link_operations : &rdm_link_operations;
    ofi->transport.polls_sockets = !ofi->provider.kind->uses_adapter;
    ofi->bulk.is_unavailable = ofi->provider.kind->crashes_on_close;
    if (!open_descriptors(ofi)) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot wait for the fabric: %s",
                 limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        close_transport(&ofi->transport);
        return NULL;
    }
    receiver_post_shared(ofi);
    *address = ofi->provider.main.address;
    return &ofi->transport;
}
