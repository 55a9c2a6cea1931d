#include "transport/ofi/connection_close.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/get.h"
#include "transport/ofi/post.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"
#include "transport/ofi/tcp_status.h"

#include <stdlib.h>

/* How long a dead peer's connection may stay silent without ending, as it does on FI_EP_RDM, or when a child
 * of the peer's still has the socket, or its host is gone. TCP sends a lost segment again after 200 ms, and
 * doubles that pause each time. So a connection that has lost segments before gets the time for four
 * attempts. Elsewhere a send was complete only when it had reached this host. */
#define TCP_DRAIN_SILENCE (250 * MILLISECOND)
#define LOSSY_DRAIN_SILENCE (3500 * MILLISECOND)
#define DRAIN_SILENCE (10 * MILLISECOND)
#define LINGER_LIMIT SECOND
#define CHECK_INTERVAL (2 * MILLISECOND)

void connection_drain(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    if (connection->is_draining)
        return;
    connection->is_draining = true;
    connection->watch.silent_since = clock_now();
    busy_list_wake_by(connection, 0);
}

static bool is_drained(struct ofi_connection *connection, int64_t now)
{
    const struct ofi_link *link = &connection->link;
    if (link->state == LINK_DOWN || link->state == LINK_ENDED)
        return true;
    cq_poll(connection->ofi);
    if (watch_has_heard(connection, now) || connection->receiver.arrived || tcp_has_unread(link->socket))
        connection->watch.silent_since = now;
    int64_t silence = now - connection->watch.silent_since;
    if (silence < (connection->ofi->provider.kind->uses_tcp ? TCP_DRAIN_SILENCE : DRAIN_SILENCE))
        return false;
    return silence >= LOSSY_DRAIN_SILENCE || !tcp_has_lost_segments(link->socket);
}

static void report_closed(struct ofi_connection *connection)
{
    struct ofi_transport *ofi = connection->ofi;
    while (!cq_poll(ofi))
        continue;
    /* From here on nothing of the peer's can land in the buffer of a get that has failed. */
    ofi->links->close(connection);
    receiver_deliver(connection);
    get_fail_all(connection);
    if (connection->phase != PHASE_OWNED)
        return;
    connection->phase = PHASE_REPORTED;
    ofi->progressed = true;
    ofi->events->closed(&connection->channel);
}

static void retire(struct ofi_connection *connection)
{
    connection->has_ended = true;
    connection->ofi->links->close(connection);
    connection->phase = PHASE_RETIRED;
    busy_list_remove(connection);
    connection->ofi->has_retired = true;
    busy_list_wake_sleeper(connection->ofi);
}

void connection_close(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    if (connection->phase >= PHASE_LINGERING)
        return;
    connection->phase = PHASE_LINGERING;
    connection->receiver.zcopy_place = NULL;
    /* A replayed request would let the peer write, since libfabric's cache keeps the region's key valid. */
    bool has_asked_for_writes = connection->gets.own && connection->ofi->provider.kind->is_connected;
    if (connection_is_over(connection) || !connection->link.has_been_up || has_asked_for_writes) {
        retire(connection);
    } else {
        connection->ofi->links->release_buffers(connection);
        connection->watch.linger_until = clock_now() + LINGER_LIMIT;
        sender_close(connection);
        busy_list_wake_by(connection, 0);
    }
    get_free_all(connection);
}

static bool has_lingered_enough(struct ofi_connection *connection, int64_t now)
{
    if (connection->has_ended || now >= connection->watch.linger_until)
        return true;
    return sender_flush(&connection->channel) && sender_is_acknowledged(&connection->channel);
}

int64_t connection_check_ending(struct ofi_connection *connection, int64_t now)
{
    if (connection->phase == PHASE_LINGERING) {
        if (!has_lingered_enough(connection, now))
            return now + CHECK_INTERVAL;
        retire(connection);
        return NEVER;
    }
    if (!connection->has_ended && !is_drained(connection, now))
        return now + CHECK_INTERVAL;
    connection->has_ended = true;
    if (connection_raises_events(connection))
        report_closed(connection);
    return NEVER;
}

void connection_free_retired(struct ofi_transport *ofi)
{
    struct ofi_connection *connection, *next;
    ofi->has_retired = false;
    HASH_ITER (hh, ofi->connections, connection, next) {
        if (connection->phase != PHASE_RETIRED)
            continue;
        // NOLINTNEXTLINE(*Malloc): the table is freed only with its last connection
        HASH_DELETE(hh, ofi->connections, connection);
        post_abandon(connection);
        receiver_free(connection);
        handshake_forget_key(&connection->handshake.key);
        free(connection);
    }
}
