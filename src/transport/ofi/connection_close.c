#include "transport/ofi/connection_close.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/rdma.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/tcp_deferred_close.h"
#include "transport/ofi/tcp_status.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <utlist.h>

/* How long a dead peer's connection may stay silent without ending, as it does when a child of the peer's
 * still has the socket, or its host is gone. TCP sends a lost segment again after 200 ms, and doubles that
 * pause each time. So a connection that has lost segments before gets the time for four attempts. */
#define DRAIN_SILENCE (250 * MILLISECOND)
#define LOSSY_DRAIN_SILENCE (3500 * MILLISECOND)

void connection_close_endpoint(struct ofi_connection *connection)
{
    struct ofi_transport *ofi = connection->ofi;
    if (ofi->reset_watch >= 0 && connection->socket >= 0)
        epoll_ctl(ofi->reset_watch, EPOLL_CTL_DEL, connection->socket, NULL);
    tcp_deferred_close_add(&ofi->lingering, connection->socket);
    if (connection->endpoint)
        fi_close(&connection->endpoint->fid);
    connection->endpoint = NULL;
    connection->socket = -1;
    connection->rdma.being_written = NULL;
    connection->sender.zcopy_sent = connection->sender.zcopy_committed;
}

static void check_drain(struct ofi_connection *connection, int64_t now)
{
    if (connection->drain_sequence != connection->receiver.sequence || connection->receiver.arrived ||
        tcp_has_unread(connection->socket)) {
        connection->drain_sequence = connection->receiver.sequence;
        connection->silent_since = now;
    }
    int64_t silence = now - connection->silent_since;
    if (silence < DRAIN_SILENCE)
        return;
    if (silence >= LOSSY_DRAIN_SILENCE || !tcp_has_lost_segments(connection->socket))
        connection_break(connection);
}

static void report_closed(struct ofi_connection *connection)
{
    while (!cq_poll(connection->ofi))
        continue;
    /* From here on no write of the peer's can land in the buffer of a get that has failed. */
    connection_close_endpoint(connection);
    receiver_deliver(connection);
    rdma_fail_gets(connection);
    if (connection->state == CONNECTION_CLOSED)
        return;
    connection->state = CONNECTION_REPORTED;
    connection->ofi->events->closed(&connection->channel);
}

static struct ofi_connection *find_broken(struct ofi_transport *ofi)
{
    int64_t now = clock_now();
    struct ofi_connection *connection;
    ofi->some_are_closing = false;
    DL_FOREACH (ofi->connections, connection) {
        if (connection->silent_since && connection->state < CONNECTION_BROKEN) {
            check_drain(connection, now);
            ofi->some_are_closing = true;
        }
        if (connection->state == CONNECTION_BROKEN)
            return connection;
    }
    return NULL;
}

bool connection_report_closed(struct ofi_transport *ofi)
{
    if (!ofi->some_are_closing)
        return false;
    cq_poll(ofi);
    /* A handler may close any channel, so each search starts afresh. */
    bool reported = false;
    for (struct ofi_connection *connection = find_broken(ofi); connection; connection = find_broken(ofi)) {
        report_closed(connection);
        reported = true;
    }
    return reported;
}

void connection_close(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_transport *ofi = connection->ofi;
    if (connection->state == CONNECTION_CLOSED)
        return;
    connection->state = CONNECTION_CLOSED;
    connection_close_endpoint(connection);
    rdma_close(connection);
    if (connection->activity != CONNECTION_IDLE)
        DL_DELETE2(ofi->busy, connection, busy_prev, busy_next);
    DL_DELETE(ofi->connections, connection);
    DL_APPEND(ofi->closed, connection);
    busy_list_wake_sleeper(ofi);
}

void connection_free_closed(struct ofi_transport *ofi)
{
    while (!cq_poll(ofi))
        continue;
    struct ofi_connection *connection;
    struct ofi_connection *next;
    DL_FOREACH_SAFE (ofi->closed, connection, next) {
        packet_give_back_all(ofi, &connection->sender.waiting);
        packet_give_back_all(ofi, &connection->sender.posted);
        packet_give_back_all(ofi, &connection->receiver.posted);
        packet_give_back_all(ofi, &connection->receiver.arrived);
        packet_give_back_bounce_buffer(ofi, connection->receiver.bounce_buffer);
        free(connection);
    }
    ofi->closed = NULL;
}
