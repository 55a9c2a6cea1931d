/* Large messages go from the sender's buffer to the receiver's with no copy between. The receiver asks, and
 * the sender answers by writing. An RMA read would take no fewer trips, and its target could not know whether
 * one is under way, nor refuse a late one without breaking the connection. */
#include "transport/ofi/rdma.h"

#include "base/memory.h"
#include "transport/ofi/ack_timeout.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/provider.h"
#include "transport/ofi/send.h"

#include <rdma/fi_rma.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

/* A write cannot be cancelled and frames queue behind it, so a large one is made in fragments. With its
 * header, one of these just fills 16 of the kernel's 64 KiB socket buffers. */
enum { FRAGMENT_BYTES = 16 * 65400 };

struct rdma_source {
    uint64_t region;
    const uint8_t *buffer;
    size_t bytes;
    struct ofi_registration registration;
    bool is_deregistered;
    UT_hash_handle hh;
};

/* A request of the peer's, and how far it is served. */
struct rdma_write {
    struct ofi_get_request request;
    uint64_t written;
    struct rdma_write *prev, *next;
};

struct rdma_get {
    void *cookie;
    struct ofi_registration registration;
    struct rdma_get *prev, *next;
};

static struct rdma_source *find_source(const struct ofi_rdma *rdma, uint64_t region)
{
    struct rdma_source *source;
    HASH_FIND(hh, rdma->sources, &region, sizeof region, source);
    return source;
}

static void free_source(struct rdma_source *source)
{
    provider_deregister(&source->registration);
    free(source);
}

bool rdma_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                          struct channel_region *region)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_registration registration;
    if (provider_register(&connection->ofi->provider, buffer, bytes, FI_WRITE, &registration) != 0)
        return false;
    struct rdma_source *source = memory_allocate(sizeof *source);
    *source = (struct rdma_source){.region = ++connection->rdma.last_region,
                                   .buffer = buffer,
                                   .bytes = bytes,
                                   .registration = registration};
    HASH_ADD(hh, connection->rdma.sources, region, sizeof source->region, source);
    *region = (struct channel_region){{[REGION_RDMA_SOURCE] = source->region}};
    return true;
}

bool rdma_deregister_buffer(struct channel *channel, const struct channel_region *region,
                            UNUSED bool get_done)
{
    struct ofi_connection *connection = connection_of(channel);
    struct ofi_rdma *rdma = &connection->rdma;
    struct rdma_source *source = find_source(rdma, region->words[REGION_RDMA_SOURCE]);
    /* A region that has no source is a zero-copy payload, and those leave in order. */
    if (!source)
        return region->words[REGION_ZCOPY] <= connection->sender.zcopy_sent;
    source->is_deregistered = true;
    if (source == rdma->being_written)
        return false;
    HASH_DELETE(hh, rdma->sources, source);
    free_source(source);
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
    if (connection->state >= CONNECTION_BROKEN ||
        provider_register(provider, destination, bytes, FI_REMOTE_WRITE, &registration) != 0)
        return GET_REFUSED;
    struct rdma_get *get = memory_allocate(sizeof *get);
    *get = (struct rdma_get){.cookie = cookie, .registration = registration};
    DL_APPEND(connection->rdma.gets, get);
    sender_send_record(connection, RECORD_GET,
                       &(struct ofi_get_request){.region = region->words[REGION_RDMA_SOURCE],
                                                 .address = provider_remote_address(provider, destination),
                                                 .key = fi_mr_key(registration.region),
                                                 .bytes = bytes});
    return GET_PENDING;
}

static void *pop_get(struct ofi_rdma *rdma)
{
    struct rdma_get *get = rdma->gets;
    void *cookie = get->cookie;
    DL_DELETE(rdma->gets, get);
    provider_deregister(&get->registration);
    free(get);
    return cookie;
}

static void pop_write(struct ofi_rdma *rdma)
{
    struct rdma_write *write = rdma->writes;
    DL_DELETE(rdma->writes, write);
    free(write);
}

bool rdma_on_record(struct ofi_connection *connection, const struct ofi_record *record)
{
    struct ofi_rdma *rdma = &connection->rdma;
    if (record->kind == RECORD_GET) {
        struct rdma_write *write = memory_zeroed(1, sizeof *write);
        write->request = record->request;
        DL_APPEND(rdma->writes, write);
        return true;
    }
    if (!rdma->gets)
        return false;
    connection->ofi->events->get_done(&connection->channel, pop_get(rdma), record->kind == RECORD_GET_DONE);
    return true;
}

static void on_written(struct ofi_operation *operation, UNUSED size_t bytes, bool succeeded)
{
    struct ofi_connection *connection = operation->connection;
    connection->rdma.being_written = NULL;
    if (succeeded)
        busy_list_add(connection);
    else
        connection_fail_sending(connection);
}

static ssize_t write_fragment(struct ofi_connection *connection, struct rdma_write *write,
                              struct rdma_source *source)
{
    struct ofi_rdma *rdma = &connection->rdma;
    uint64_t left = write->request.bytes - write->written;
    size_t bytes = left < FRAGMENT_BYTES ? left : FRAGMENT_BYTES;
    rdma->write = (struct ofi_operation){.connection = connection, .complete = on_written};
    ssize_t error = fi_write(connection->endpoint, source->buffer + write->written, bytes,
                             source->registration.descriptor, FI_ADDR_UNSPEC,
                             write->request.address + write->written, write->request.key, &rdma->write);
    if (!error) {
        rdma->being_written = source;
        write->written += bytes;
        ack_timeout_watch(connection);
    }
    return error;
}

void rdma_serve_requests(struct ofi_connection *connection)
{
    struct ofi_rdma *rdma = &connection->rdma;
    while (rdma->writes && !rdma->being_written && connection->state == CONNECTION_OPEN &&
           !connection->sender.failed) {
        struct rdma_write *write = rdma->writes;
        struct rdma_source *source = find_source(rdma, write->request.region);
        bool whole = write->written == write->request.bytes;
        bool is_readable = source && !source->is_deregistered && write->request.bytes <= source->bytes;
        if (whole || !is_readable) {
            pop_write(rdma);
            sender_send_record(connection, whole ? RECORD_GET_DONE : RECORD_GET_DENIED, NULL);
            continue;
        }
        ssize_t error = write_fragment(connection, write, source);
        if (error == -FI_EAGAIN) {
            busy_list_add_retrying(connection);
            return;
        }
        if (error) {
            connection_note_error(connection, (int)-error);
            connection_fail_sending(connection);
        }
    }
}

void rdma_fail_gets(struct ofi_connection *connection)
{
    while (connection->rdma.gets)
        connection->ofi->events->get_done(&connection->channel, pop_get(&connection->rdma), false);
}

void rdma_close(struct ofi_connection *connection)
{
    struct ofi_rdma *rdma = &connection->rdma;
    while (rdma->gets)
        pop_get(rdma);
    while (rdma->writes)
        pop_write(rdma);
    struct rdma_source *source = rdma->sources;
    HASH_CLEAR(hh, rdma->sources);
    while (source) {
        struct rdma_source *next = source->hh.next;
        free_source(source);
        source = next;
    }
}
