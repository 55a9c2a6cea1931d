/* Large messages go from the sender's buffer to the receiver's with no copy between. The receiver asks, and
 * the sender answers by writing. An RMA read would take no fewer trips, and its target could not know whether
 * one is under way, nor refuse a late one without breaking the connection.
 *
 * Both buffers are registered for each message. libfabric's cache makes that cheap, and its memory monitor
 * drops an entry whose pages are unmapped. */
#include "transport/ofi/rdma_write.h"

#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/get.h"
#include "transport/ofi/send.h"

#include <rdma/fi_rma.h>
#include <sys/param.h>

/* A write cannot be cancelled and frames queue behind it, so a large one is made in fragments. With its
 * header, one of these just fills 16 of the kernel's 64 KiB socket buffers. */
enum { FRAGMENT_BYTES = 16 * 65400 };

bool rdma_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                          struct channel_region *region)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_provider *provider = &connection->ofi->provider;
    struct ofi_registration registration;
    if (provider_register_user_buffer(provider, &provider->main, buffer, bytes, FI_WRITE, &registration) != 0)
        return false;
    get_add_source(connection, buffer, bytes, registration, region);
    return true;
}

enum get_result rdma_get(struct channel *channel, const struct channel_region *region, void *destination,
                         size_t bytes, void *cookie)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_provider *provider = &connection->ofi->provider;
    struct ofi_registration registration;
    if (bytes == 0)
        return GET_DONE;
    if (connection->has_ended || provider_register_user_buffer(provider, &provider->main, destination, bytes,
                                                               FI_REMOTE_WRITE, &registration) != 0)
        return GET_REFUSED;
    struct get *get = get_add(connection, region, destination, bytes, cookie);
    get->registration = registration;
    get->wanted.address = provider_has_mr_mode(provider, FI_MR_VIRT_ADDR) ? (uintptr_t)destination : 0;
    get->wanted.key = fi_mr_key(registration.region);
    sender_send_record(connection, RECORD_GET, &get->wanted, NULL);
    return GET_PENDING;
}

/* The answers come in the order of the requests. */
bool rdma_on_record(struct ofi_connection *connection, const struct ofi_record *record)
{
    struct get *get = connection->gets.own;
    if (record->kind == RECORD_GET) {
        get_add_request(connection, &record->request);
        return true;
    }
    if (!get || record->kind == RECORD_GET_ABORT)
        return false;
    get_finish(connection, get, record->kind == RECORD_GET_DONE && !get->may_be_cut);
    return true;
}

static void on_written(struct ofi_transport *ofi, struct ofi_operation *operation, UNUSED size_t bytes,
                       int error)
{
    struct ofi_connection *connection = operation->connection;
    get_set_posted(connection, container_of(operation, struct get_request, operation), false);
    ofi->progressed = true;
    if (error)
        link_fail_sending(connection, error);
    else
        busy_list_add(connection);
}

static void write_fragment(struct ofi_connection *connection, struct get_request *request,
                           const struct get_source *source)
{
    uint64_t offset = request->bytes_posted;
    size_t bytes = MIN(request->wanted.bytes - offset, FRAGMENT_BYTES);
    request->operation.complete = on_written;
    ssize_t result =
        fi_write(connection->link.endpoint, source->buffer + offset, bytes, source->registration.descriptor,
                 FI_ADDR_UNSPEC, request->wanted.address + offset, request->wanted.key, &request->operation);
    if (result == -FI_EAGAIN) {
        watch_retry_soon(connection);
    } else if (result) {
        link_fail_sending(connection, (int)-result);
    } else {
        get_set_posted(connection, request, true);
        request->bytes_posted += bytes;
        connection->sender.blocked_since = 0;
    }
}

void rdma_serve_requests(struct ofi_connection *connection)
{
    struct ofi_gets *gets = &connection->gets;
    while (gets->requests && !gets->requests->is_posted && connection_can_send(connection)) {
        struct get_request *request = gets->requests;
        const struct get_source *source = get_source_for(connection, request);
        bool is_whole = request->bytes_posted == request->wanted.bytes && !request->has_failed;
        if (source && !is_whole) {
            write_fragment(connection, request, source);
            return;
        }
        get_remove_request(connection, request);
        sender_send_record(connection, is_whole ? RECORD_GET_DONE : RECORD_GET_DENIED, NULL, NULL);
    }
}

/* A write may have been lost although it was complete, and the answer behind it is then replayed without it.
 */
void rdma_on_link_closed(struct ofi_connection *connection)
{
    for (struct get *get = connection->gets.own; get; get = get->next)
        get->may_be_cut = true;
    for (struct get_request *request = connection->gets.requests; request; request = request->next) {
        get_set_posted(connection, request, false);
        request->has_failed = true;
    }
}
