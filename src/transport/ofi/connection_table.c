#include "transport/ofi/connection_table.h"

#include "base/clock.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_watch.h"

#include <errno.h>

enum {
    MAX_COPIED = 2 * RECORD_PAYLOAD_LIMIT, /* the longest eager message that is copied into packets */
    /* What may be unacknowledged. The kernel gives a socket as much; an adapter's memory is pinned, and its
     * round trips are short. */
    WINDOW_BYTES = 4 << 20,
    ADAPTER_WINDOW_BYTES = 512 << 10,
    WINDOW_PACKETS = 1024,
};

/* A token is random already. */
static unsigned hash_of(uint64_t token)
{
    return (unsigned)token;
}

/* If a sender has died, a word to it makes its kernel drop what it had not yet sent. So over TCP a sender
 * asks for none while it goes on. The owner's own frames, such as credit, mostly keep the window open there.
 */
static struct ofi_connection *create(struct ofi_transport *ofi, const struct handshake *handshake)
{
    bool has_zcopy = ofi->provider.has_own_sockets; /* a shared receive cannot be aimed at its destination */
    struct ofi_connection *connection = memory_allocate(sizeof *connection);
    *connection = (struct ofi_connection){
        .channel = {.operations = ofi->links->channel,
                    .eager_limit = has_zcopy ? ZCOPY_LIMIT : MAX_COPIED,
                    .zcopy_threshold = has_zcopy ? MAX_COPIED + 1 : 0},
        .ofi = ofi,
        .link = {.destination = FI_ADDR_UNSPEC, .socket = -1, .down_since = clock_now()},
        .sender.replay = {.window_bytes =
                              ofi->provider.kind->uses_adapter ? ADAPTER_WINDOW_BYTES : WINDOW_BYTES,
                          .window_packets = WINDOW_PACKETS,
                          .asks_only_when_full = ofi->provider.kind->uses_tcp},
        .watch.deadline = NEVER,
        .handshake = *handshake};
    HASH_ADD_BYHASHVALUE(hh, ofi->connections, handshake.token, sizeof handshake->token,
                         hash_of(handshake->token), connection);
    watch_start(connection);
    return connection;
}

struct channel *connection_connect(struct transport *transport, const struct contact *peer, void *owner)
{
    struct ofi_transport *ofi = ofi_transport_of(transport);
    struct handshake handshake;
    handshake_begin(&handshake, ofi->acceptor.self, peer->id, &peer->key);
    struct ofi_connection *connection = create(ofi, &handshake);
    connection->channel.owner = owner;
    connection->peer_address = peer->fabric;
    if (peer->fabric.length == ofi->provider.main.address.length)
        ofi->links->connect(connection);
    else
        connection_give_up(connection, EAFNOSUPPORT, "its address is of another kind of network");
    return &connection->channel;
}

struct ofi_connection *connection_with_token(struct ofi_transport *ofi, uint64_t token)
{
    struct ofi_connection *connection;
    HASH_FIND_BYHASHVALUE(hh, ofi->connections, &token, sizeof token, hash_of(token), connection);
    return connection && connection->phase != PHASE_RETIRED ? connection : NULL;
}

static struct ofi_connection *connection_with_nonce(const struct ofi_transport *ofi, uint64_t nonce)
{
    FOR_EACH_CONNECTION (ofi, connection)
        if (connection->handshake.nonce == nonce)
            return connection;
    return NULL;
}

static void admit_again(struct ofi_connection *connection, const struct ofi_request *request,
                        struct ofi_admission *admission)
{
    /* Perhaps it is only older than one that has overtaken it, and its sender goes on. */
    if (!handshake_admit_again(&connection->handshake, request)) {
        admission->refusal.reason = REFUSAL_NONE;
        return;
    }
    admission->token = connection->handshake.token;
    if (connection->has_ended)
        return;
    if (connection->handshake.is_connector && connection->link.state == LINK_CONNECTING)
        admission->refusal.reason = REFUSAL_CROSSED;
    else
        admission->connection = connection;
}

static void admit_new(struct ofi_transport *ofi, const struct ofi_request *request,
                      struct ofi_admission *admission)
{
    struct handshake handshake;
    enum admission decision = handshake_admit(&ofi->acceptor, request, &handshake);
    admission->token = handshake.token;
    if (decision == ADMISSION_STALE)
        admission->refusal =
            (struct ofi_refusal){.reason = REFUSAL_STALE, .admitted = ofi->acceptor.admitted};
    if (decision != ADMISSION_GRANTED || ofi->is_exiting)
        return;
    struct ofi_connection *connection = create(ofi, &handshake);
    connection->channel.owner =
        ofi->events->accepted(&ofi->transport, &connection->channel, request->connector);
    if (!connection->channel.owner)
        connection->channel.operations->close(&connection->channel);
    if (connection->phase == PHASE_OWNED)
        admission->connection = connection;
}

struct ofi_admission connection_admit(struct ofi_transport *ofi, const void *bytes, size_t length)
{
    struct ofi_admission admission = {.refusal.reason = REFUSAL_FINAL};
    struct ofi_request request;
    if (!handshake_parse_request(bytes, length, &request))
        return admission;
    struct ofi_connection *known = connection_with_nonce(ofi, request.nonce);
    if (known)
        admit_again(known, &request, &admission);
    else
        admit_new(ofi, &request, &admission);
    if (admission.connection)
        handshake_make_acceptance(&admission.connection->handshake, &request, &admission.acceptance);
    return admission;
}
