/* The transport as the engine sees it: polling, and sleeping without missing anything. */
#include "transport/ofi/ofi_transport.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "transport/ofi/ack_timeout.h"
#include "transport/ofi/connection_close.h"
#include "transport/ofi/connection_setup.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/handshake.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/provider.h"
#include "transport/ofi/provider_socket.h"
#include "transport/ofi/rdma.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"
#include "transport/ofi/state.h"
#include "transport/ofi/tcp_deferred_close.h"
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

enum { EVENT_BATCH = 16 };

/* Nothing signals that a socket's bytes are acknowledged, so that is looked at now and then. */
#define MIN_RETRY_INTERVAL (50 * MICROSECOND)
#define MAX_RETRY_INTERVAL (10 * MILLISECOND)
/* Connections without the key, which anyone can make, may hold the last descriptors for a moment. */
#define ACCEPT_TIMEOUT SECOND

static void serve_busy(struct ofi_transport *ofi)
{
    /* One that is marked again goes to the end of the list, and waits for the next poll. */
    struct ofi_connection *connection;
    int count;
    DL_COUNT2(ofi->busy, connection, count, busy_next);
    for (; count > 0 && ofi->busy; count--) {
        connection = ofi->busy;
        DL_DELETE2(ofi->busy, connection, busy_prev, busy_next);
        connection->activity = CONNECTION_IDLE;
        receiver_deliver(connection);
        rdma_serve_requests(connection);
        sender_post(connection);
    }
}

static bool poll_frames(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    if (!ofi->connections)
        return false;
    cq_poll(ofi);
    serve_busy(ofi);
    bool progressed = ofi->progressed;
    ofi->progressed = false;
    return progressed;
}

/* The provider only logs an accept that fails, and the peer would wait for ever. It tries again at each
 * look at the event queue, which leaves the cause in errno. */
static void check_accept(struct ofi_transport *ofi, int error)
{
    if (!shortage_is_cause_of(error))
        ofi->accept_failing_since = 0;
    else if (!ofi->accept_failing_since)
        ofi->accept_failing_since = clock_now();
    else if (clock_now() - ofi->accept_failing_since > ACCEPT_TIMEOUT)
        shortage_exit("accept a connection", error, LIMIT_DESCRIPTOR, 0);
}

static bool poll_connections(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    int events = 0;
    for (; events < EVENT_BATCH; events++) {
        cq_poll_clear_errors(ofi);
        if (!connection_handle_event(ofi))
            break;
    }
    if (events < EVENT_BATCH)
        check_accept(ofi, errno);
    if (ofi->awaits_ack)
        ack_timeout_check(ofi);
    bool reported = connection_report_closed(ofi);
    if (ofi->closed)
        connection_free_closed(ofi);
    if (ofi->lingering)
        tcp_deferred_close_reap(&ofi->lingering);
    return events > 0 || reported;
}

/* The longer an acknowledgement has been awaited, the less often it is looked for. */
static int64_t retry_interval(const struct ofi_connection *connection)
{
    enum { BACKOFF_DIVISOR = 4 };
    if (!connection->sender.awaited_since)
        return MIN_RETRY_INTERVAL;
    int64_t waited = clock_now() - connection->sender.awaited_since;
    return MIN(MIN_RETRY_INTERVAL + waited / BACKOFF_DIVISOR, MAX_RETRY_INTERVAL);
}

static int64_t longest_sleep(const struct ofi_transport *ofi)
{
    int64_t sleep = ofi->lingering ? MAX_RETRY_INTERVAL : NEVER;
    if (ofi->awaits_ack) {
        int64_t until_check = ofi->next_ack_check - clock_now();
        sleep = MIN(sleep, until_check);
    }
    const struct ofi_connection *connection;
    DL_FOREACH2 (ofi->busy, connection, busy_next) {
        if (connection->activity == CONNECTION_HAS_WORK)
            return 0;
        int64_t interval = retry_interval(connection);
        sleep = MIN(sleep, interval);
    }
    if (!ofi->some_are_closing)
        return sleep;
    DL_FOREACH (ofi->connections, connection)
        if (connection->state == CONNECTION_BROKEN)
            return 0;
    return MIN(sleep, MAX_RETRY_INTERVAL);
}

static int64_t arm(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    if (ofi->is_woken)
        eventfd_read(ofi->wakeup_descriptor, &(eventfd_t){0});
    ofi->is_woken = false;
    /* Armed again without a disarm: a short sleep has run out, and what it waited for must be looked at. */
    bool retry_is_due = ofi->armed && (ofi->busy || ofi->lingering || ofi->some_are_closing);
    ofi->armed = true;
    bool has_work = retry_is_due || ofi->closed || (ofi->progressed && ofi->connections);
    int64_t sleep = has_work ? 0 : longest_sleep(ofi);
    return sleep > 0 && provider_prepare_sleep(&ofi->provider) ? sleep : 0;
}

static void disarm(struct transport *transport)
{
    ofi_transport_of(transport)->armed = false;
}

static void close_transport(struct transport *transport)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    while (ofi->connections)
        connection_close(&ofi->connections->channel);
    connection_free_closed(ofi);
    packet_free_spares(ofi);
    provider_close(&ofi->provider);
    tcp_deferred_close_finish(&ofi->lingering);
    handshake_forget_key(&ofi->acceptor);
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
    int sources[] = {ofi->wakeup_descriptor, ofi->provider.event_descriptor,
                     ofi->provider.completion_descriptor};
    for (size_t i = 0; i < array_length(sources); i++)
        if (epoll_ctl(ofi->transport.descriptor, EPOLL_CTL_ADD, sources[i],
                      &(struct epoll_event){.events = EPOLLIN}))
            return false;
    return !ofi->provider.signals_completions ||
           socket_move_signal(ofi->provider.completion_descriptor, ofi->transport.descriptor);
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
                                  .reset_watch = -1,
                                  .timeout = setup->timeout};
    if (!provider_open(&ofi->provider, setup, problem)) {
        free(ofi);
        return NULL;
    }
    if (!open_descriptors(ofi)) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot wait for the fabric: %s",
                 limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        close_transport(&ofi->transport);
        return NULL;
    }
    *address = ofi->provider.address;
    return &ofi->transport;
}
