#include "transport/ofi/bulk_endpoint.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_watch.h"
#include "transport/ofi/cq_poll.h"
#include "transport/ofi/get.h"
#include "transport/ofi/receive.h"
#include "transport/ofi/send.h"

#include <rdma/fi_tagged.h>
#include <sodium.h>
#include <string.h>
#include <sys/epoll.h>
#include <utlist.h>

/* One closing makes the peers close theirs. New gets wait until that has died down. */
#define PAUSE_AFTER_CLOSING SECOND
/* A provider may lose a message and tell neither side. A get that is merely slow loses only time by this. */
#define GET_TIMEOUT SECOND
enum {
    NANOSECONDS_PER_BYTE = 100,
    GETS_UNDER_WAY = 4, /* from one peer */
    TAG_BITS = 40,      /* not every provider has all 64 */
};

/* Opening and closing */

static void open_endpoint(void *argument)
{
    struct ofi_transport *ofi = argument;
    struct ofi_domain *domain = &ofi->bulk.domain;
    bool is_open = provider_open_rdm_endpoint(&ofi->provider, domain) == 0;
    if (is_open && domain->descriptor >= 0)
        is_open = epoll_ctl(ofi->transport.descriptor, EPOLL_CTL_ADD, domain->descriptor,
                            &(struct epoll_event){.events = EPOLLIN}) == 0;
    if (!is_open)
        bulk_free(ofi);
    ofi->bulk.is_unavailable = !is_open;
    /* No stranger can guess a tag, and none that was meant for an earlier endpoint at this address matches.
     */
    randombytes_buf(&ofi->bulk.last_tag, sizeof ofi->bulk.last_tag);
}

static bool open_if_closed(struct ofi_transport *ofi)
{
    if (!ofi->bulk.domain.endpoint && !ofi->bulk.is_unavailable) {
        libfabric_loader_seal_descriptors(open_endpoint, ofi);
        busy_list_wake_sleeper(ofi);
    }
    return ofi->bulk.domain.endpoint != NULL;
}

static bool is_worth_trying(const struct ofi_transport *ofi, size_t bytes)
{
    return !ofi->bulk.is_unavailable && bytes <= ofi->provider.info->ep_attr->max_msg_size &&
           (!ofi->bulk.unused_until || clock_now() >= ofi->bulk.unused_until);
}

static void end_operations(struct ofi_connection *connection)
{
    for (struct get *get = connection->gets.own; get; get = get->next) {
        get->may_be_cut = true;
        get->is_posted = false;
        provider_deregister(&get->registration);
    }
    for (struct get_request *request = connection->gets.requests; request; request = request->next) {
        request->has_failed = true;
        get_set_posted(connection, request, false);
        provider_deregister(&request->registration);
    }
    connection->gets.bulk_address.length = 0;
    if (connection->gets.own || connection->gets.requests)
        busy_list_add(connection);
}

static void close_endpoint(struct ofi_transport *ofi)
{
    struct bulk_endpoint *bulk = &ofi->bulk;
    if (bulk->domain.descriptor >= 0)
        epoll_ctl(ofi->transport.descriptor, EPOLL_CTL_DEL, bulk->domain.descriptor, NULL);
    /* An endpoint cannot be closed while regions are bound to it. */
    if (!provider_has_mr_mode(&ofi->provider, FI_MR_ENDPOINT))
        provider_close_rdm_endpoint(&bulk->domain);
    FOR_EACH_CONNECTION (ofi, connection)
        end_operations(connection);
    bulk_free(ofi);
    bulk->operations = 0;
    bulk->must_close = false;
    bulk->unused_until = clock_now() + PAUSE_AFTER_CLOSING;
}

void bulk_poll(struct ofi_transport *ofi)
{
    cq_poll_domain(ofi, &ofi->bulk.domain);
    if (ofi->bulk.must_close)
        close_endpoint(ofi);
}

static bool has_operations(const struct ofi_connection *connection)
{
    for (const struct get *get = connection->gets.own; get; get = get->next)
        if (get->is_posted)
            return true;
    for (const struct get_request *request = connection->gets.requests; request; request = request->next)
        if (request->is_posted)
            return true;
    return false;
}

void bulk_release_buffers(struct ofi_connection *connection)
{
    if (has_operations(connection))
        bulk_poll(connection->ofi);
    if (has_operations(connection))
        close_endpoint(connection->ofi);
}

/* The domain goes too. In libfabric 1.17 it would keep a half-accepted connection that points at the
 * endpoint. */
void bulk_free(struct ofi_transport *ofi)
{
    provider_close_rdm_endpoint(&ofi->bulk.domain);
    if (ofi->bulk.domain.domain)
        fi_close(&ofi->bulk.domain.domain->fid);
    ofi->bulk.domain.domain = NULL;
}

static void note_completion(struct ofi_transport *ofi, struct ofi_connection *connection, bool has_failed)
{
    ofi->bulk.operations--;
    ofi->bulk.must_close |= has_failed;
    ofi->progressed = true;
    busy_list_add(connection);
}

/* The receiver's side */

static void on_received(struct ofi_transport *ofi, struct ofi_operation *operation, size_t bytes, int error)
{
    struct get *get = container_of(operation, struct get, operation);
    get->is_posted = false;
    get->has_arrived = !error && bytes == get->wanted.bytes;
    note_completion(ofi, operation->connection, !get->has_arrived);
}

static void start_get(struct ofi_connection *connection, struct get *get)
{
    struct ofi_transport *ofi = connection->ofi;
    struct bulk_endpoint *bulk = &ofi->bulk;
    get->operation.complete = on_received;
    get->wanted.key = ++bulk->last_tag & ((UINT64_C(1) << TAG_BITS) - 1);
    if (provider_register_user_buffer(&ofi->provider, &bulk->domain, get->destination, get->wanted.bytes,
                                      FI_RECV, &get->registration) != 0 ||
        fi_trecv(bulk->domain.endpoint, get->destination, get->wanted.bytes, get->registration.descriptor,
                 FI_ADDR_UNSPEC, get->wanted.key, 0, &get->operation) != 0) {
        provider_deregister(&get->registration);
        get->may_be_cut = true;
        busy_list_add(connection);
        return;
    }
    get->is_posted = get->is_requested = true;
    bulk->operations++;
    sender_send_record(connection, RECORD_GET, &get->wanted, &bulk->domain.address);
}

static void abort_get(struct ofi_connection *connection, struct get *get)
{
    if (!get->is_aborted)
        sender_send_record(connection, RECORD_GET_ABORT, &get->wanted, NULL);
    get->is_aborted = true;
}

static void start_gets(struct ofi_connection *connection)
{
    struct ofi_gets *gets = &connection->gets;
    uint64_t bytes_under_way = 0;
    struct get *get = gets->own;
    for (int i = 0; i < GETS_UNDER_WAY && get; i++, get = get->next) {
        if (!get->is_requested && !get->may_be_cut)
            start_get(connection, get);
        bytes_under_way += get->wanted.bytes;
    }
    if (gets->own && !gets->deadline)
        gets->deadline = clock_now() + GET_TIMEOUT + (int64_t)bytes_under_way * NANOSECONDS_PER_BYTE;
    if (gets->own && !gets->own->is_aborted)
        busy_list_wake_by(connection, gets->deadline);
}

enum get_result bulk_get(struct channel *channel, const struct channel_region *region, void *destination,
                         size_t bytes, void *cookie)
{
    struct ofi_connection *connection = connection_of(channel);
    if (bytes == 0)
        return GET_DONE;
    if (connection_is_over(connection) || !is_worth_trying(connection->ofi, bytes) ||
        !open_if_closed(connection->ofi))
        return GET_REFUSED;
    get_add(connection, region, destination, bytes, cookie);
    start_gets(connection);
    return GET_PENDING;
}

static bool is_finished(const struct get *get)
{
    return get->has_arrived || (get->may_be_cut && (get->is_denied || !get->is_requested));
}

/* A handler may start gets or close the channel, so each search starts afresh. */
static void finish_gets(struct ofi_connection *connection)
{
    struct ofi_gets *gets = &connection->gets;
    struct get *get = gets->own;
    for (int i = 0; i < GETS_UNDER_WAY && get;) {
        if (is_finished(get)) {
            gets->deadline = 0;
            get_finish(connection, get, get->has_arrived);
            get = gets->own;
            i = 0;
            continue;
        }
        bool is_overdue = get->is_requested && gets->deadline && clock_now() >= gets->deadline;
        if (get->may_be_cut || is_overdue)
            abort_get(connection, get);
        get = get->next;
        i++;
    }
}

static void on_denied(struct ofi_connection *connection, uint64_t tag)
{
    for (struct get *get = connection->gets.own; get; get = get->next) {
        if (!get->is_requested || get->wanted.key != tag)
            continue;
        get->is_denied = true;
        if (get->is_posted)
            close_endpoint(connection->ofi);
    }
}

/* The sender's side */

bool bulk_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                          struct channel_region *region)
{
    struct ofi_connection *connection = connection_of(channel);
    if (!is_worth_trying(connection->ofi, bytes))
        return false;
    get_add_source(connection, buffer, bytes, (struct ofi_registration){0}, region);
    return true;
}

static void on_sent(struct ofi_transport *ofi, struct ofi_operation *operation, UNUSED size_t bytes,
                    int error)
{
    struct get_request *request = container_of(operation, struct get_request, operation);
    get_set_posted(operation->connection, request, false);
    request->has_failed |= error != 0;
    note_completion(ofi, operation->connection, error != 0);
}

static fi_addr_t destination_of(struct ofi_connection *connection, const struct get_request *request)
{
    struct ofi_gets *gets = &connection->gets;
    if (memcmp(&gets->bulk_address, &request->destination, sizeof gets->bulk_address) != 0) {
        gets->bulk_address = request->destination;
        gets->bulk_destination =
            provider_insert_address(&connection->ofi->bulk.domain, &request->destination);
    }
    return gets->bulk_destination;
}

/* Returns libfabric's result. */
static ssize_t post_source(struct ofi_connection *connection, struct get_request *request)
{
    struct ofi_transport *ofi = connection->ofi;
    const struct get_source *source = get_source_for(connection, request);
    if (!source || !open_if_closed(ofi) || destination_of(connection, request) == FI_ADDR_NOTAVAIL)
        return -FI_EINVAL;
    if (!request->registration.region &&
        provider_register_user_buffer(&ofi->provider, &ofi->bulk.domain, source->buffer,
                                      request->wanted.bytes, FI_SEND, &request->registration))
        return -FI_ENOMEM;
    request->operation.complete = on_sent;
    return fi_tsend(ofi->bulk.domain.endpoint, source->buffer, request->wanted.bytes,
                    request->registration.descriptor, connection->gets.bulk_destination, request->wanted.key,
                    &request->operation);
}

static void serve_request(struct ofi_connection *connection, struct get_request *request)
{
    if (!request->bytes_posted) {
        ssize_t result = post_source(connection, request);
        if (result == -FI_EAGAIN) {
            /* It may be connecting, which takes polls of its own queue. */
            cq_poll_domain(connection->ofi, &connection->ofi->bulk.domain);
            busy_list_add_retrying(connection);
            return;
        }
        if (result == 0) {
            request->bytes_posted = request->wanted.bytes;
            get_set_posted(connection, request, true);
            connection->ofi->bulk.operations++;
            return;
        }
        request->has_failed = true;
    }
    if (request->has_failed)
        sender_send_record(connection, RECORD_GET_DENIED, &request->wanted, NULL);
    get_remove_request(connection, request);
}

static void on_abort(struct ofi_connection *connection, const struct ofi_get_request *wanted)
{
    for (struct get_request *request = connection->gets.requests; request; request = request->next) {
        if (request->wanted.key != wanted->key)
            continue;
        request->has_failed = true;
        if (request->is_posted)
            close_endpoint(connection->ofi);
        return;
    }
    sender_send_record(connection, RECORD_GET_DENIED, wanted, NULL);
}

/* Both sides */

bool bulk_on_record(struct ofi_connection *connection, const struct ofi_record *record)
{
    struct fabric_address destination;
    if (record->kind == RECORD_GET_DENIED)
        on_denied(connection, record->request.key);
    else if (record->kind == RECORD_GET_ABORT)
        on_abort(connection, &record->request);
    else if (record->kind == RECORD_GET && receiver_read_address(connection, record, &destination))
        get_add_request(connection, &record->request)->destination = destination;
    else
        return false;
    return true;
}

void bulk_serve(struct ofi_connection *connection)
{
    if (connection->has_ended || !connection_raises_events(connection))
        return;
    finish_gets(connection);
    if (connection_is_over(connection))
        return;
    start_gets(connection);
    struct get_request *request, *next;
    DL_FOREACH_SAFE (connection->gets.requests, request, next)
        if (!request->is_posted)
            serve_request(connection, request);
}
