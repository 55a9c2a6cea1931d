#include "transport/ofi/rdm_link.h"

#include "base/clock.h"
#include "transport/ofi/bulk_endpoint.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_close.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_table.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/get.h"
#include "transport/ofi/packet_pool.h"
#include "transport/ofi/post.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#define SHORTEST_REQUEST_PAUSE (20 * MILLISECOND)
#define LONGEST_REQUEST_PAUSE SECOND

/* What follows the header of PACKET_REQUEST. */
struct request_body {
    struct ofi_request request;
    struct fabric_address address;
};

static bool find_destination(struct ofi_connection *connection)
{
    struct ofi_domain *domain = &connection->ofi->provider.main;
    connection->link.endpoint = domain->endpoint;
    connection->link.destination = provider_insert_address(domain, &connection->peer_address);
    if (connection->link.destination != FI_ADDR_NOTAVAIL)
        return true;
    connection_give_up(connection, EAFNOSUPPORT, "libfabric does not take its address");
    return false;
}

static void serve(struct ofi_connection *connection)
{
    struct ofi_link *link = &connection->link;
    if (unlikely(link->owes_request) && link->state == LINK_CONNECTING && !connection_is_over(connection)) {
        struct request_body body;
        memset(&body, 0, sizeof body);
        handshake_make_request(&connection->handshake, false, &body.request);
        body.address = connection->ofi->provider.main.address;
        link->owes_request = !post_control(connection, PACKET_REQUEST, &body, sizeof body);
    }
    if (unlikely(connection->gets.own || connection->gets.requests))
        bulk_serve(connection);
}

static int64_t repeat_request(struct ofi_connection *connection, int64_t now)
{
    struct ofi_link *link = &connection->link;
    if (now >= link->retry_at) {
        link->retry_at =
            now + MIN(MAX(now - link->down_since, SHORTEST_REQUEST_PAUSE), LONGEST_REQUEST_PAUSE);
        link->owes_request = true;
        serve(connection);
    }
    return link->retry_at;
}

static void connect_link(struct ofi_connection *connection)
{
    if (!find_destination(connection))
        return;
    connection->link.state = LINK_CONNECTING;
    busy_list_wake_by(connection, repeat_request(connection, clock_now()));
}

static void on_refusal_sent(struct ofi_transport *ofi, struct ofi_operation *operation, UNUSED size_t bytes,
                            UNUSED int error)
{
    packet_give_back(ofi, packet_of(operation));
}

/* If it is lost, the request comes again. */
static void refuse(struct ofi_transport *ofi, const struct fabric_address *address,
                   const struct ofi_admission *admission)
{
    struct ofi_domain *domain = &ofi->provider.main;
    fi_addr_t destination = provider_insert_address(domain, address);
    struct ofi_packet *packet = packet_take(ofi, sizeof(struct packet_header) + sizeof admission->refusal);
    *packet_header(packet) = (struct packet_header){.token = admission->token, .kind = PACKET_REFUSAL};
    memcpy(packet_header(packet) + 1, &admission->refusal, sizeof admission->refusal);
    packet->operation.complete = on_refusal_sent;
    if (destination == FI_ADDR_NOTAVAIL ||
        fi_send(domain->endpoint, packet->bytes, sizeof(struct packet_header) + sizeof admission->refusal,
                packet->descriptor, destination, &packet->operation) != 0)
        packet_give_back(ofi, packet);
}

/* A request without the key gets no answer, since its address could be anyone's. */
static void on_request(struct ofi_transport *ofi, struct ofi_packet *packet)
{
    const struct request_body *body = (const struct request_body *)(packet_header(packet) + 1);
    if (packet->used != sizeof(struct packet_header) + sizeof *body)
        return;
    struct ofi_admission admission = connection_admit(ofi, &body->request, REQUEST_BYTES);
    struct ofi_connection *connection = admission.connection;
    if (!connection) {
        if (admission.token)
            refuse(ofi, &body->address, &admission);
        return;
    }
    if (!connection->link.has_been_up) {
        connection->peer_address = body->address;
        if (!find_destination(connection))
            return;
        connection->link.state = LINK_UP;
        connection->link.has_been_up = true;
    }
    connection->sender.owes_ack = true;
    post_ack(connection);
}

static bool poll_requests(struct ofi_transport *ofi)
{
    if (!ofi->connections)
        cq_poll(ofi);
    /* The provider may need to be polled for what its peer still awaits. */
    if (ofi->bulk.domain.endpoint && !ofi->bulk.operations && !ofi->is_exiting)
        bulk_poll(ofi);
    struct ofi_packet *requests = ofi->requests, *packet;
    ofi->requests = NULL;
    DL_FOREACH (requests, packet)
        on_request(ofi, packet);
    bool has_handled_some = requests != NULL;
    packet_give_back_all(ofi, &requests);
    return has_handled_some;
}

static void close_link(struct ofi_connection *connection)
{
    bulk_release_buffers(connection);
    if (connection->link.state == LINK_UP)
        receiver_replace_shared(connection);
    connection->link.state = LINK_DOWN;
}

static const struct channel_operations channel_operations = {
    .reserve = sender_reserve,
    .commit = sender_commit,
    .flush = sender_flush,
    .is_acknowledged = sender_is_acknowledged,
    .register_buffer = bulk_register_buffer,
    .deregister_buffer = get_deregister_buffer,
    .get = bulk_get,
    .note_peer_polling = post_note_peer_polling,
    .drain = connection_drain,
    .close = connection_close,
};

const struct link_operations rdm_link_operations = {
    .connect = connect_link,
    .poll = poll_requests,
    .restore = repeat_request,
    .serve = serve,
    .on_get_record = bulk_on_record,
    .release_buffers = bulk_release_buffers,
    .close = close_link,
    .channel = &channel_operations,
};
