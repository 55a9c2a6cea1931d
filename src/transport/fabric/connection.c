/* The life of a channel: the handshake, the ways it ends, and closing, which is what fences a peer. */
#include "transport/fabric/fabric.h"

#include "base/memory.h"
#include "transport/fabric/socket.h"
#include "transport/shortage.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <utlist.h>

/* How long a dead peer's connection may stay silent without ending, as it does when a child of the peer's
 * still has the socket, or its host is gone. TCP sends a lost segment again after 200 ms, and doubles that
 * pause each time. So a connection that has lost segments before gets the time for four attempts. */
#define DRAIN_SILENCE (250 * MILLISECOND)
#define LOSSY_DRAIN_SILENCE (3500 * MILLISECOND)

enum { EVENT_DATA_BYTES = 256, COPIED_MOST = 2 * RECORD_PAYLOAD_LIMIT };

static const struct channel_operations operations = {
    .reserve = sender_reserve,
    .commit = sender_commit,
    .commit_zcopy = sender_attach,
    .flush = sender_flush,
    .is_acknowledged = sender_is_acknowledged,
    .register_buffer = copier_expose,
    .deregister_buffer = copier_withdraw,
    .get = copier_fetch,
    .drain = connection_drain,
    .close = connection_close,
};

static struct connection *create(struct fabric *fabric, enum connection_state state)
{
    bool attaches = fabric->provider.uses_sockets; /* an adapter would need each buffer registered */
    struct connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct connection){.channel.operations = &operations,
                                      .channel.eager_limit = attaches ? ATTACHMENT_LIMIT : COPIED_MOST,
                                      .channel.zcopy_threshold = attaches ? COPIED_MOST + 1 : 0,
                                      .fabric = fabric,
                                      .socket = -1,
                                      .state = state};
    DL_PREPEND(fabric->connections, connection);
    return connection;
}

static void adopt_socket(struct connection *connection, const void *remote)
{
    struct fabric_address local;
    size_t length = sizeof local.bytes;
    if (connection->fabric->provider.uses_sockets &&
        fi_getname(&connection->endpoint->fid, local.bytes, &length) == 0)
        connection->socket = socket_adopt(local.bytes, remote, length);
    stall_watch(connection);
}

static void dial(struct connection *connection)
{
    struct fabric *fabric = connection->fabric;
    const struct contact *peer = &connection->called;
    struct greeting greeting;
    handshake_greet(fabric->doorman.self, peer->id, &peer->key, connection->admitted_before, &greeting,
                    &connection->expected);
    connection->endpoint = provider_open_endpoint(&fabric->provider, NULL);
    int error = fi_connect(connection->endpoint, peer->fabric.bytes, &greeting, sizeof greeting);
    if (error)
        connection_fail(connection, -error);
    else
        adopt_socket(connection, peer->fabric.bytes);
}

struct channel *connection_call(struct transport *transport, const struct contact *peer, void *owner)
{
    struct fabric *fabric = container_of(transport, struct fabric, transport);
    struct connection *connection = create(fabric, CONNECTION_CALLING);
    connection->channel.owner = owner;
    connection->called = *peer;
    if (peer->fabric.length == fabric->provider.address.length)
        dial(connection);
    else
        connection_give_up(connection, EAFNOSUPPORT, "its address is of another kind of network");
    return &connection->channel;
}

static void close_endpoint(struct connection *connection)
{
    struct fabric *fabric = connection->fabric;
    if (fabric->reset_watch >= 0 && connection->socket >= 0)
        epoll_ctl(fabric->reset_watch, EPOLL_CTL_DEL, connection->socket, NULL);
    socket_linger(&fabric->lingering, connection->socket);
    if (connection->endpoint)
        fi_close(&connection->endpoint->fid);
    connection->endpoint = NULL;
    connection->socket = -1;
    connection->copier.being_written = NULL;
    connection->sender.attachments_sent = connection->sender.attachments;
}

/* False unless the listener has asked for another greeting. */
static bool redial(struct connection *connection, const void *refusal, size_t length)
{
    if (connection->state != CONNECTION_CALLING ||
        !handshake_read_refusal(refusal, length, &connection->admitted_before))
        return false;
    close_endpoint(connection);
    dial(connection);
    return true;
}

static void answer(struct fabric *fabric, struct fi_info *request, const void *greeting, size_t length)
{
    struct process_id caller;
    struct welcome welcome;
    enum admission admission = handshake_admit(&fabric->doorman, greeting, length, &caller, &welcome);
    if (admission != ADMISSION_GRANTED) {
        struct refusal refusal = {fabric->doorman.admitted};
        fi_reject(fabric->provider.listener, request->handle, &refusal,
                  admission == ADMISSION_STALE ? sizeof refusal : 0);
        return;
    }
    struct connection *connection = create(fabric, CONNECTION_ACCEPTING);
    connection->endpoint = provider_open_endpoint(&fabric->provider, request);
    adopt_socket(connection, request->dest_addr);
    connection->channel.owner = fabric->events->accepted(&fabric->transport, &connection->channel, caller);
    if (!connection->channel.owner || connection->state == CONNECTION_CLOSED) {
        connection_close(&connection->channel);
        fi_reject(fabric->provider.listener, request->handle, NULL, 0);
        return;
    }
    receiver_start(connection);
    int error = fi_accept(connection->endpoint, &welcome, sizeof welcome);
    if (error)
        connection_fail(connection, -error);
}

static void establish(struct connection *connection, const void *welcome, size_t length)
{
    if (connection->state == CONNECTION_CALLING) {
        if (!handshake_is_welcome(&connection->expected, welcome, length)) {
            connection_give_up(connection, EACCES, "what answers at its address does not have the job's key");
            return;
        }
        receiver_start(connection);
    }
    if (connection->state >= CONNECTION_OPEN)
        return;
    connection->state = CONNECTION_OPEN;
    if (connection->fabric->reset_watch >= 0)
        socket_watch_for_reset(connection->fabric->reset_watch, connection->socket);
    fabric_mark_busy(connection);
}

/* An event may be about an endpoint that was closed since, so its context cannot be followed. */
static struct connection *find(const struct fabric *fabric, const struct fid *endpoint)
{
    struct connection *connection;
    DL_FOREACH (fabric->connections, connection)
        if (connection->endpoint && &connection->endpoint->fid == endpoint)
            return connection;
    return NULL;
}

static bool handle_error_event(struct fabric *fabric)
{
    struct fi_eq_err_entry error = {0};
    if (fi_eq_readerr(fabric->provider.events, &error, 0) < 0)
        return false;
    struct connection *connection = find(fabric, error.fid);
    if (connection && !redial(connection, error.err_data, error.err_data_size))
        connection_fail(connection, error.err);
    return true;
}

bool connection_handle_event(struct fabric *fabric)
{
    union {
        struct fi_eq_cm_entry entry;
        uint8_t bytes[sizeof(struct fi_eq_cm_entry) + EVENT_DATA_BYTES];
    } event;
    uint32_t kind;
    ssize_t size = fi_eq_read(fabric->provider.events, &kind, &event, sizeof event, 0);
    if (size == -FI_EAVAIL)
        return handle_error_event(fabric);
    if (size < (ssize_t)sizeof event.entry)
        return false;

    size_t length = (size_t)size - sizeof event.entry;
    struct connection *connection = find(fabric, event.entry.fid);
    if (kind == FI_CONNREQ) {
        answer(fabric, event.entry.info, event.entry.data, length);
        libfabric.freeinfo(event.entry.info);
    } else if (connection && kind == FI_CONNECTED) {
        establish(connection, event.entry.data, length);
    } else if (connection && kind == FI_SHUTDOWN) {
        connection_break(connection);
    }
    return true;
}

void connection_note_error(struct connection *connection, int error)
{
    if (shortage_is_cause_of(error))
        provider_exit("use a connection", error, 0);
    /* These are how the provider reports the end of the file, and the operations that it ends with that. */
    bool is_hang_up = error == FI_ENOTCONN || error == FI_ESHUTDOWN || error == FI_ECANCELED;
    bool is_hang_up_in_handshake = error == FI_EIO && connection->state < CONNECTION_OPEN;
    if (is_hang_up || is_hang_up_in_handshake || connection->channel.error)
        return;
    connection->channel.error = error;
    connection->channel.error_text = libfabric.strerror(error);
}

void connection_fail(struct connection *connection, int error)
{
    connection_note_error(connection, error);
    connection_break(connection);
}

void connection_give_up(struct connection *connection, int error, const char *text)
{
    connection->channel.error = error;
    connection->channel.error_text = text;
    connection_break(connection);
}

void connection_break(struct connection *connection)
{
    if (connection->state >= CONNECTION_BROKEN)
        return;
    connection->state = CONNECTION_BROKEN;
    connection->fabric->some_are_ending = true;
    fabric_wake(connection->fabric);
}

void connection_drain(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    if (!connection->silent_since) {
        connection->silent_since = clock_now();
        connection->drain_sequence = connection->receiver.sequence;
    }
    connection->fabric->some_are_ending = true;
    fabric_wake(connection->fabric);
}

static void check_drain(struct connection *connection, int64_t now)
{
    if (connection->drain_sequence != connection->receiver.sequence || connection->receiver.arrived ||
        socket_has_unread(connection->socket)) {
        connection->drain_sequence = connection->receiver.sequence;
        connection->silent_since = now;
    }
    int64_t silence = now - connection->silent_since;
    if (silence < DRAIN_SILENCE)
        return;
    if (silence >= LOSSY_DRAIN_SILENCE || !socket_has_lost_segments(connection->socket))
        connection_break(connection);
}

static void report_ending(struct connection *connection)
{
    while (!fabric_harvest(connection->fabric))
        continue;
    /* From here on no write of the peer's can land in the buffer of a fetch that has failed. */
    close_endpoint(connection);
    receiver_deliver(connection);
    copier_fail_fetches(connection);
    if (connection->state == CONNECTION_CLOSED)
        return;
    connection->state = CONNECTION_REPORTED;
    connection->fabric->events->closed(&connection->channel);
}

static struct connection *find_broken(struct fabric *fabric)
{
    int64_t now = clock_now();
    struct connection *connection;
    fabric->some_are_ending = false;
    DL_FOREACH (fabric->connections, connection) {
        if (connection->silent_since && connection->state < CONNECTION_BROKEN) {
            check_drain(connection, now);
            fabric->some_are_ending = true;
        }
        if (connection->state == CONNECTION_BROKEN)
            return connection;
    }
    return NULL;
}

bool connection_report_endings(struct fabric *fabric)
{
    if (!fabric->some_are_ending)
        return false;
    fabric_harvest(fabric);
    /* A handler may close any channel, so each search starts afresh. */
    bool reported = false;
    for (struct connection *connection; (connection = find_broken(fabric)); reported = true)
        report_ending(connection);
    return reported;
}

void connection_close(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    struct fabric *fabric = connection->fabric;
    if (connection->state == CONNECTION_CLOSED)
        return;
    connection->state = CONNECTION_CLOSED;
    close_endpoint(connection);
    copier_close(connection);
    if (connection->busyness != CONNECTION_IDLE)
        DL_DELETE2(fabric->busy, connection, busy_prev, busy_next);
    DL_DELETE(fabric->connections, connection);
    DL_APPEND(fabric->closed, connection);
    fabric_wake(fabric);
}

void connection_free_closed(struct fabric *fabric)
{
    while (!fabric_harvest(fabric))
        continue;
    struct connection *connection, *next;
    DL_FOREACH_SAFE (fabric->closed, connection, next) {
        packet_give_back_all(fabric, &connection->sender.waiting);
        packet_give_back_all(fabric, &connection->sender.posted);
        packet_give_back_all(fabric, &connection->receiver.posted);
        packet_give_back_all(fabric, &connection->receiver.arrived);
        packet_give_back_spill(fabric, connection->receiver.spill);
        free(connection);
    }
    fabric->closed = NULL;
}
