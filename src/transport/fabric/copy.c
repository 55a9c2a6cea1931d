/* Large messages go from the sender's buffer to the receiver's with no copy between. The receiver pulls, and
 * the sender answers by writing. An RMA read would take no fewer trips, and its target could not know whether
 * one is under way, nor refuse a late one without breaking the connection. */
#include "transport/fabric/fabric.h"

#include "base/memory.h"

#include <rdma/fi_rma.h>
#include <uthash.h>
#include <utlist.h>

/* A write cannot be cancelled and frames queue behind it, so a large one is made in pieces. With its header,
 * one of these just fills 16 of the kernel's. */
enum { PIECE_BYTES = 16 * 65400 };

struct exposure {
    uint64_t region;
    const uint8_t *buffer;
    size_t bytes;
    struct registration registration;
    bool withdrawn;
    UT_hash_handle hh;
};

struct push {
    struct pull pull;
    uint64_t written;
    struct push *prev, *next;
};

struct get {
    void *cookie;
    struct registration registration;
    struct get *prev, *next;
};

static struct exposure *find_exposure(const struct copier *copier, uint64_t region)
{
    struct exposure *exposure;
    HASH_FIND(hh, copier->exposures, &region, sizeof region, exposure);
    return exposure;
}

static void free_exposure(struct exposure *exposure)
{
    provider_deregister(&exposure->registration);
    free(exposure);
}

bool copier_expose(struct channel *channel, const void *buffer, size_t bytes, struct region *region)
{
    struct connection *connection = connection_of(channel);
    struct registration registration;
    if (provider_register(&connection->fabric->provider, buffer, bytes, FI_WRITE, &registration) != 0)
        return false;
    struct exposure *exposure = memory_allocate(sizeof *exposure);
    *exposure = (struct exposure){.region = ++connection->copier.last_region,
                                  .buffer = buffer,
                                  .bytes = bytes,
                                  .registration = registration};
    HASH_ADD(hh, connection->copier.exposures, region, sizeof exposure->region, exposure);
    *region = (struct region){{[REGION_EXPOSURE] = exposure->region}};
    return true;
}

bool copier_withdraw(struct channel *channel, const struct region *region, UNUSED bool get_done)
{
    struct connection *connection = connection_of(channel);
    struct copier *copier = &connection->copier;
    struct exposure *exposure = find_exposure(copier, region->words[REGION_EXPOSURE]);
    if (!exposure)
        return region->words[REGION_ATTACHMENT] <= connection->sender.attachments_sent;
    exposure->withdrawn = true;
    if (exposure == copier->being_written)
        return false;
    HASH_DELETE(hh, copier->exposures, exposure);
    free_exposure(exposure);
    return true;
}

enum get_result copier_fetch(struct channel *channel, const struct region *region, void *destination,
                             size_t bytes, void *cookie)
{
    struct connection *connection = connection_of(channel);
    struct provider *provider = &connection->fabric->provider;
    struct registration registration;
    if (bytes == 0)
        return GET_DONE;
    if (connection->state >= CONNECTION_BROKEN ||
        provider_register(provider, destination, bytes, FI_REMOTE_WRITE, &registration) != 0)
        return GET_REFUSED;
    struct get *get = memory_allocate(sizeof *get);
    *get = (struct get){.cookie = cookie, .registration = registration};
    DL_APPEND(connection->copier.fetches, get);
    sender_send_record(connection, RECORD_PULL,
                       &(struct pull){.region = region->words[REGION_EXPOSURE],
                                      .address = provider_remote_address(provider, destination),
                                      .key = fi_mr_key(registration.region),
                                      .bytes = bytes});
    return GET_PENDING;
}

static void *pop_fetch(struct copier *copier)
{
    struct get *get = copier->fetches;
    void *cookie = get->cookie;
    DL_DELETE(copier->fetches, get);
    provider_deregister(&get->registration);
    free(get);
    return cookie;
}

static void pop_push(struct copier *copier)
{
    struct push *push = copier->pushes;
    DL_DELETE(copier->pushes, push);
    free(push);
}

bool copier_receive(struct connection *connection, const struct record *record)
{
    struct copier *copier = &connection->copier;
    if (record->kind == RECORD_PULL) {
        struct push *push = memory_zeroed(1, sizeof *push);
        push->pull = record->pull;
        DL_APPEND(copier->pushes, push);
        return true;
    }
    if (!copier->fetches)
        return false;
    connection->fabric->events->get_done(&connection->channel, pop_fetch(copier),
                                         record->kind == RECORD_PUSHED);
    return true;
}

static void written(struct operation *operation, UNUSED size_t bytes, bool succeeded)
{
    struct connection *connection = operation->connection;
    connection->copier.being_written = NULL;
    if (succeeded)
        fabric_mark_busy(connection);
    else
        sender_fail(connection);
}

static ssize_t write_piece(struct connection *connection, struct push *push, struct exposure *exposure)
{
    struct copier *copier = &connection->copier;
    uint64_t left = push->pull.bytes - push->written;
    size_t bytes = left < PIECE_BYTES ? left : PIECE_BYTES;
    copier->write = (struct operation){.connection = connection, .complete = written};
    ssize_t error = fi_write(connection->endpoint, exposure->buffer + push->written, bytes,
                             exposure->registration.descriptor, FI_ADDR_UNSPEC,
                             push->pull.address + push->written, push->pull.key, &copier->write);
    if (!error) {
        copier->being_written = exposure;
        push->written += bytes;
        stall_watch(connection);
    }
    return error;
}

void copier_serve(struct connection *connection)
{
    struct copier *copier = &connection->copier;
    while (copier->pushes && !copier->being_written && connection->state == CONNECTION_OPEN &&
           !connection->sender.failed) {
        struct push *push = copier->pushes;
        struct exposure *exposure = find_exposure(copier, push->pull.region);
        bool whole = push->written == push->pull.bytes;
        if (whole || !exposure || exposure->withdrawn || push->pull.bytes > exposure->bytes) {
            pop_push(copier);
            sender_send_record(connection, whole ? RECORD_PUSHED : RECORD_DENIED, NULL);
            continue;
        }
        ssize_t error = write_piece(connection, push, exposure);
        if (error == -FI_EAGAIN) {
            fabric_mark_retrying(connection);
            return;
        }
        if (error) {
            connection_note_error(connection, (int)-error);
            sender_fail(connection);
        }
    }
}

void copier_fail_fetches(struct connection *connection)
{
    while (connection->copier.fetches)
        connection->fabric->events->get_done(&connection->channel, pop_fetch(&connection->copier), false);
}

void copier_close(struct connection *connection)
{
    struct copier *copier = &connection->copier;
    while (copier->fetches)
        pop_fetch(copier);
    while (copier->pushes)
        pop_push(copier);
    struct exposure *exposure = copier->exposures;
    HASH_CLEAR(hh, copier->exposures);
    while (exposure) {
        struct exposure *next = exposure->hh.next;
        free_exposure(exposure);
        exposure = next;
    }
}
