#include "transport/ofi/connection_setup.h"

#include "base/memory.h"
#include "transport/ofi/ack_timeout.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_close.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/handshake.h"
#include "transport/ofi/provider.h"
#include "transport/ofi/provider_socket.h"
#include "transport/ofi/rdma.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"

#include <errno.h>
#include <utlist.h>

enum { EVENT_DATA_BYTES = 256 };
/* The longest eager message that is copied into packets. */
enum { MAX_COPIED = 2 * RECORD_PAYLOAD_LIMIT };

static const struct channel_operations operations = {
    .reserve = sender_reserve,
    .commit = sender_commit,
    .commit_zcopy = sender_commit_zcopy,
    .flush = sender_flush,
    .is_acknowledged = sender_is_acknowledged,
    .register_buffer = rdma_register_buffer,
    .deregister_buffer = rdma_deregister_buffer,
    .get = rdma_get,
    .drain = connection_drain,
    .close = connection_close,
};

static struct ofi_connection *create(struct ofi_transport *ofi, enum connection_state state)
{
    bool has_zcopy = ofi->provider.uses_sockets; /* an adapter would need each buffer registered */
    struct ofi_connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct ofi_connection){.channel.operations = &operations,
                                          .channel.eager_limit = has_zcopy ? ZCOPY_LIMIT : MAX_COPIED,
                                          .channel.zcopy_threshold = has_zcopy ? MAX_COPIED + 1 : 0,
                                          .ofi = ofi,
                                          .socket = -1,
                                          .state = state};
    DL_PREPEND(ofi->connections, connection);
    return connection;
}

static void adopt_socket(struct ofi_connection *connection, const void *remote)
{
    struct fabric_address local;
    size_t length = sizeof local.bytes;
    if (connection->ofi->provider.uses_sockets &&
        fi_getname(&connection->endpoint->fid, local.bytes, &length) == 0)
        connection->socket = socket_adopt(local.bytes, remote, length);
    ack_timeout_watch(connection);
}

static void start_connecting(struct ofi_connection *connection)
{
    struct ofi_transport *ofi = connection->ofi;
    const struct contact *peer = &connection->peer;
    struct ofi_request handshake;
    handshake_make_request(ofi->acceptor.self, peer->id, &peer->key, connection->admitted_before, &handshake,
                           &connection->expected);
    connection->endpoint = provider_open_endpoint(&ofi->provider, NULL);
    int error = fi_connect(connection->endpoint, peer->fabric.bytes, &handshake, sizeof handshake);
    if (error)
        connection_fail(connection, -error);
    else
        adopt_socket(connection, peer->fabric.bytes);
}

struct channel *connection_connect(struct transport *transport, const struct contact *peer, void *owner)
{
    struct ofi_transport *ofi = container_of(transport, struct ofi_transport, transport);
    struct ofi_connection *connection = create(ofi, CONNECTION_CONNECTING);
    connection->channel.owner = owner;
    connection->peer = *peer;
    if (peer->fabric.length == ofi->provider.address.length)
        start_connecting(connection);
    else
        connection_give_up(connection, EAFNOSUPPORT, "its address is of another kind of network");
    return &connection->channel;
}

/* False unless the listener has asked for another request. */
static bool reconnect_if_asked(struct ofi_connection *connection, const void *refusal, size_t length)
{
    if (connection->state != CONNECTION_CONNECTING ||
        !handshake_read_refusal(refusal, length, &connection->admitted_before))
        return false;
    connection_close_endpoint(connection);
    start_connecting(connection);
    return true;
}

static void on_connection_request(struct ofi_transport *ofi, struct fi_info *request, const void *handshake,
                                  size_t length)
{
    struct process_id connector;
    struct ofi_acceptance acceptance;
    enum admission admission = handshake_admit(&ofi->acceptor, handshake, length, &connector, &acceptance);
    if (admission != ADMISSION_GRANTED) {
        struct ofi_refusal refusal = {.admitted = ofi->acceptor.admitted};
        fi_reject(ofi->provider.listener, request->handle, &refusal,
                  admission == ADMISSION_STALE ? sizeof refusal : 0);
        return;
    }
    struct ofi_connection *connection = create(ofi, CONNECTION_ACCEPTING);
    connection->endpoint = provider_open_endpoint(&ofi->provider, request);
    adopt_socket(connection, request->dest_addr);
    connection->channel.owner = ofi->events->accepted(&ofi->transport, &connection->channel, connector);
    if (!connection->channel.owner || connection->state == CONNECTION_CLOSED) {
        connection_close(&connection->channel);
        fi_reject(ofi->provider.listener, request->handle, NULL, 0);
        return;
    }
    receiver_start(connection);
    int error = fi_accept(connection->endpoint, &acceptance, sizeof acceptance);
    if (error)
        connection_fail(connection, -error);
}

static void on_connected(struct ofi_connection *connection, const void *acceptance, size_t length)
{
    if (connection->state == CONNECTION_CONNECTING) {
        if (!handshake_is_acceptance(&connection->expected, acceptance, length)) {
            connection_give_up(connection, EACCES, "what answers at its address does not have the job's key");
            return;
        }
        receiver_start(connection);
    }
    if (connection->state >= CONNECTION_OPEN)
        return;
    connection->state = CONNECTION_OPEN;
    if (connection->ofi->reset_watch >= 0)
        socket_watch_for_reset(connection->ofi->reset_watch, connection->socket);
    busy_list_add(connection);
}

/* An event may be about an endpoint that was closed since, so its context cannot be followed. */
static struct ofi_connection *find(const struct ofi_transport *ofi, const struct fid *endpoint)
{
    struct ofi_connection *connection;
    DL_FOREACH (ofi->connections, connection)
        if (connection->endpoint && &connection->endpoint->fid == endpoint)
            return connection;
    return NULL;
}

static bool handle_error_event(struct ofi_transport *ofi)
{
    struct fi_eq_err_entry error = {0};
    if (fi_eq_readerr(ofi->provider.events, &error, 0) < 0)
        return false;
    struct ofi_connection *connection = find(ofi, error.fid);
    if (connection && !reconnect_if_asked(connection, error.err_data, error.err_data_size))
        connection_fail(connection, error.err);
    return true;
}

bool connection_handle_event(struct ofi_transport *ofi)
{
    union {
        struct fi_eq_cm_entry entry;
        uint8_t bytes[sizeof(struct fi_eq_cm_entry) + EVENT_DATA_BYTES];
    } event;
    uint32_t kind;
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
        connection_break(connection);
    }
    return true;
}
