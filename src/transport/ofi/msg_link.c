#include "transport/ofi/msg_link.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_close.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_table.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/get.h"
#include "transport/ofi/post.h"
#include "transport/ofi/provider_socket.h"
#include "transport/ofi/rdma_write.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"
#include "transport/ofi/tcp_status.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

enum { EVENT_BATCH = 16, EVENT_DATA_BYTES = 256, BACKOFF_DIVISOR = 2 };

/* Either end may be the only one to see a reset, so both connect again. The listener lets the connector go
 * first. */
#define LISTENER_DELAY (20 * MILLISECOND)
#define SHORTEST_RETRY_PAUSE MILLISECOND
#define LONGEST_RETRY_PAUSE (250 * MILLISECOND)
/* If a reset takes the answer to a request, only the side that answered knows. Each attempt also gets as long
 * as all before it, since the peer may be stopped. */
#define ATTEMPT_TIMEOUT SECOND
/* Nobody listening mostly means that the peer is gone. But a firewall that resets connections refuses new
 * ones. */
#define REFUSAL_TIMEOUT SECOND
/* How long a link that cannot send is kept after its last packet, if the provider does not end it. */
#define FAILING_TIMEOUT (10 * MILLISECOND)
/* Connections without the key, which anyone can make, may hold the last descriptors for a moment. */
#define ACCEPT_TIMEOUT SECOND

/* Closing a queue pair may drop the completions of the shared receives that it has taken. */
static void take_back_shared_receives(struct ofi_connection *connection, struct fid_ep *endpoint)
{
    fi_shutdown(endpoint, 0);
    while (!cq_poll(connection->ofi))
        continue;
    receiver_replace_shared(connection);
}

static void close_link(struct ofi_connection *connection)
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_link *link = &connection->link;
    struct fid_ep *endpoint = link->endpoint;
    link->state = LINK_DOWN;
    if (endpoint) {
        if (ofi->reset_watch >= 0 && link->socket >= 0)
            epoll_ctl(ofi->reset_watch, EPOLL_CTL_DEL, link->socket, NULL);
        link->endpoint = NULL;
        link->socket = -1;
        link->generation++;
        if (ofi->provider.shared_receives && !link->down_since)
            take_back_shared_receives(connection, endpoint);
        fi_close(&endpoint->fid);
        /* Completions point at what is given back below. */
        while (!cq_poll(ofi))
            continue;
    }
    post_on_link_closed(connection);
    receiver_on_link_closed(connection);
    rdma_on_link_closed(connection);
    if (!link->down_since)
        link->down_since = clock_now();
    ofi->progressed = true;
}

bool msg_link_uses_buffers(const struct ofi_connection *connection)
{
    const struct ofi_packet *receive = connection->receiver.posted;
    return connection->gets.own || connection->gets.requests || (receive && receive->borrowed) ||
           connection->receiver.zcopy_place ||
           connection->sender.zcopy_returned != connection->sender.zcopy_committed;
}

static void release_buffers(struct ofi_connection *connection)
{
    if (msg_link_uses_buffers(connection))
        close_link(connection);
}

/* Connecting */

static void adopt_socket(struct ofi_connection *connection, const void *remote)
{
    struct fabric_address local;
    size_t length = sizeof local.bytes;
    if (connection->ofi->provider.has_own_sockets &&
        fi_getname(&connection->link.endpoint->fid, local.bytes, &length) == 0)
        connection->link.socket = socket_adopt(local.bytes, remote, length);
}

/* On verbs it also fails for lack of a route, and for a request that its sender has withdrawn. */
static int open_endpoint(struct ofi_connection *connection, struct fi_info *request,
                         const struct fabric_address *destination)
{
    struct ofi_provider *provider = &connection->ofi->provider;
    int error = provider_open_msg_endpoint(provider, request, destination, &connection->link.endpoint);
    if (error && (shortage_is_cause_of(error) || (provider->has_own_sockets && !request)))
        provider_exit("open a connection", error, 0);
    return error;
}

static bool is_reset(int error)
{
    return error == ECONNRESET || error == ECONNABORTED || error == EPIPE || error == FI_ENOTCONN ||
           error == FI_ESHUTDOWN || error == FI_ECANCELED || error == FI_EIO;
}

static void on_connect_failed(struct ofi_connection *connection, int error, enum refusal_reason refusal)
{
    struct ofi_link *link = &connection->link;
    int64_t now = clock_now();
    link_end(connection, error);
    if (refusal == REFUSAL_STALE || refusal == REFUSAL_CROSSED)
        return;
    /* A first connection that is reset again and again is refused too, in effect. */
    bool counts_as_refusal = error == ECONNREFUSED || !link->has_been_up;
    if (counts_as_refusal && !link->refused_since)
        link->refused_since = now;
    bool is_patient = link->has_been_up ? connection_raises_events(connection) : is_reset(error);
    if (refusal == REFUSAL_FINAL ||
        (counts_as_refusal && (!is_patient || now - link->refused_since >= REFUSAL_TIMEOUT)))
        connection_fail(connection);
}

static void connect_link(struct ofi_connection *connection)
{
    struct ofi_link *link = &connection->link;
    struct ofi_request request;
    handshake_make_request(&connection->handshake, link->has_been_up, &request);
    link->state = LINK_CONNECTING;
    int64_t now = clock_now();
    link->retry_at = now + MAX(now - link->down_since, ATTEMPT_TIMEOUT);
    busy_list_wake_by(connection, link->retry_at);
    int error = open_endpoint(connection, NULL, &connection->peer_address);
    if (!error)
        error = -fi_connect(link->endpoint, connection->peer_address.bytes, &request, REQUEST_BYTES);
    if (error)
        on_connect_failed(connection, error, REFUSAL_NONE);
    else
        adopt_socket(connection, connection->peer_address.bytes);
}

/* What the peer had sent may be unread still, and if it has died, nothing will replay that. */
static bool has_more_to_read(struct ofi_connection *connection, int64_t now)
{
    struct ofi_link *link = &connection->link;
    if (!link->retry_at || watch_has_heard(connection, now) || connection->receiver.arrived ||
        tcp_has_unread(link->socket))
        link->retry_at = now + FAILING_TIMEOUT;
    return connection->ofi->provider.has_own_sockets && now < link->retry_at;
}

static int64_t restore(struct ofi_connection *connection, int64_t now)
{
    struct ofi_link *link = &connection->link;
    if (link->state == LINK_CONNECTING && now < link->retry_at)
        return link->retry_at;
    if (link->state == LINK_FAILING && has_more_to_read(connection, now))
        return link->retry_at;
    if (link->state == LINK_CONNECTING || link->state >= LINK_FAILING) {
        bool was_up = !link->down_since;
        close_link(connection);
        int64_t pause =
            MIN(MAX((now - link->down_since) / BACKOFF_DIVISOR, SHORTEST_RETRY_PAUSE), LONGEST_RETRY_PAUSE);
        link->retry_at =
            now + (was_up ? 0 : pause) + (connection->handshake.is_connector ? 0 : LISTENER_DELAY);
        /* The peer's last record may be among these. */
        receiver_deliver(connection);
    }
    if (link->state != LINK_DOWN || !connection->peer_address.length || connection_is_over(connection))
        return NEVER;
    if (now < link->retry_at)
        return link->retry_at;
    connect_link(connection);
    return NEVER;
}

/* Events */

static void on_connection_request(struct ofi_transport *ofi, struct fi_info *request, const void *bytes,
                                  size_t length)
{
    struct ofi_admission admission = connection_admit(ofi, bytes, length);
    struct ofi_connection *connection = admission.connection;
    if (!connection) {
        fi_reject(ofi->provider.listener, request->handle, &admission.refusal, sizeof admission.refusal);
        return;
    }
    if (connection->link.state != LINK_DOWN)
        close_link(connection);
    int error = open_endpoint(connection, request, NULL);
    connection->link.state = LINK_ACCEPTING;
    if (!error) {
        adopt_socket(connection, request->dest_addr);
        receiver_post(connection);
        error = -fi_accept(connection->link.endpoint, &admission.acceptance, sizeof admission.acceptance);
    }
    if (error)
        link_end(connection, error);
    watch_start(connection);
}

static void on_connected(struct ofi_connection *connection, const void *acceptance, size_t length)
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_link *link = &connection->link;
    if (link->state >= LINK_UP)
        return;
    if (link->state == LINK_CONNECTING &&
        !handshake_is_acceptance(&connection->handshake, acceptance, length)) {
        connection_give_up(connection, EACCES, "what answers at its address does not have the job's key");
        return;
    }
    bool is_first = !link->has_been_up;
    link->state = LINK_UP;
    link->has_been_up = ofi->progressed = true;
    link->down_since = link->refused_since = link->retry_at = link->error = 0;
    connection->receiver.packets_heard++;
    if (ofi->reset_watch >= 0)
        socket_watch_for_reset(ofi->reset_watch, link->socket);
    receiver_post(connection);
    if (is_first && connection->handshake.is_connector)
        sender_send_record(connection, RECORD_ADDRESS, NULL, &ofi->provider.main.address);
    busy_list_add(connection);
    busy_list_wake_by(connection, 0);
}

/* An event may be about an endpoint that was closed since, so its context cannot be followed. */
static struct ofi_connection *find(const struct ofi_transport *ofi, const struct fid *endpoint)
{
    FOR_EACH_CONNECTION (ofi, connection)
        if (connection->link.endpoint && &connection->link.endpoint->fid == endpoint)
            return connection;
    return NULL;
}

static bool handle_error_event(struct ofi_transport *ofi)
{
    struct fi_eq_err_entry error = {0};
    if (fi_eq_readerr(ofi->provider.events, &error, 0) < 0)
        return false;
    struct ofi_connection *connection = find(ofi, error.fid);
    if (connection && connection->link.state == LINK_CONNECTING)
        on_connect_failed(
            connection, error.err,
            handshake_read_refusal(&connection->handshake, error.err_data, error.err_data_size));
    else if (connection)
        link_end(connection, error.err);
    return true;
}

/* False if there was none. */
static bool handle_event(struct ofi_transport *ofi)
{
    union {
        struct fi_eq_cm_entry entry;
        uint8_t bytes[sizeof(struct fi_eq_cm_entry) + EVENT_DATA_BYTES];
    } event;
    uint32_t kind;
    cq_poll_clear_errors(ofi);
    ssize_t size = fi_eq_read(ofi->provider.events, &kind, &event, sizeof event, 0);
    if (size == -FI_EAVAIL)
        return handle_error_event(ofi);
    if (size < (ssize_t)sizeof event.entry)
        return false;

    size_t length = (size_t)size - sizeof event.entry;
    struct ofi_connection *connection = find(ofi, event.entry.fid);
    if (kind == FI_CONNREQ) {
        on_connection_request(ofi, event.entry.info, event.entry.data, length);
        libfabric.freeinfo(event.entry.info);
    } else if (connection && kind == FI_CONNECTED) {
        on_connected(connection, event.entry.data, length);
    } else if (connection && kind == FI_SHUTDOWN) {
        link_end(connection, 0);
    }
    return true;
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

static bool poll_events(struct ofi_transport *ofi)
{
    int events = 0;
    while (events < EVENT_BATCH && handle_event(ofi))
        events++;
    if (events < EVENT_BATCH)
        check_accept(ofi, errno);
    return events > 0;
}

static const struct channel_operations channel_operations = {
    .reserve = sender_reserve,
    .commit = sender_commit,
    .commit_zcopy = sender_commit_zcopy,
    .flush = sender_flush,
    .is_acknowledged = sender_is_acknowledged,
    .register_buffer = rdma_register_buffer,
    .deregister_buffer = get_deregister_buffer,
    .get = rdma_get,
    .note_peer_polling = post_note_peer_polling,
    .drain = connection_drain,
    .close = connection_close,
};

const struct link_operations msg_link_operations = {
    .connect = connect_link,
    .poll = poll_events,
    .restore = restore,
    .serve = rdma_serve_requests,
    .on_get_record = rdma_on_record,
    .release_buffers = release_buffers,
    .close = close_link,
    .channel = &channel_operations,
};
