#include "transport/ofi/get.h"

#include "base/hash_table.h"
#include "transport/ofi/connection_watch.h"

#include <stdlib.h>
#include <utlist.h>

static struct get_source *find_source(const struct ofi_gets *gets, uint64_t region)
{
    struct get_source *source;
    HASH_FIND(hh, gets->sources, &region, sizeof region, source);
    return source;
}

static void free_source(struct get_source *source)
{
    provider_deregister(&source->registration);
    free(source);
}

void get_add_source(struct ofi_connection *connection, const void *buffer, size_t bytes,
                    struct ofi_registration registration, struct channel_region *region)
{
    struct get_source *source = memory_allocate(sizeof *source);
    *source = (struct get_source){.region = ++connection->gets.last_region,
                                  .buffer = buffer,
                                  .bytes = bytes,
                                  .registration = registration};
    HASH_ADD(hh, connection->gets.sources, region, sizeof source->region, source);
    *region = (struct channel_region){{[REGION_GET_SOURCE] = source->region}};
}

bool get_deregister_buffer(struct channel *channel, const struct channel_region *region, bool get_done)
{
    struct ofi_connection *connection = connection_of(channel);
    struct get_source *source = find_source(&connection->gets, region->words[REGION_GET_SOURCE]);
    /* A region that has no source is a zero-copy payload, and those leave in order. */
    if (!source)
        return region->words[REGION_ZCOPY] <= connection->sender.zcopy_returned;
    source->is_deregistered = true;
    /* On FI_EP_RDM the peer's word that it has all the bytes may overtake the completion. */
    if (source->is_being_read && !get_done)
        return false;
    HASH_DELETE(hh, connection->gets.sources, source);
    free_source(source);
    return true;
}

struct get_request *get_add_request(struct ofi_connection *connection, const struct ofi_get_request *wanted)
{
    struct get_request *request = memory_allocate(sizeof *request);
    *request = (struct get_request){.operation.connection = connection, .wanted = *wanted};
    DL_APPEND(connection->gets.requests, request);
    watch_start(connection);
    return request;
}

struct get_source *get_source_for(struct ofi_connection *connection, const struct get_request *request)
{
    struct get_source *source = find_source(&connection->gets, request->wanted.region);
    bool is_readable = source && !source->is_deregistered && request->wanted.bytes <= source->bytes;
    return is_readable && !request->has_failed ? source : NULL;
}

void get_set_posted(struct ofi_connection *connection, struct get_request *request, bool is_posted)
{
    struct get_source *source = find_source(&connection->gets, request->wanted.region);
    request->is_posted = is_posted;
    if (source)
        source->is_being_read = is_posted;
}

void get_remove_request(struct ofi_connection *connection, struct get_request *request)
{
    DL_DELETE(connection->gets.requests, request);
    provider_deregister(&request->registration);
    free(request);
}

struct get *get_add(struct ofi_connection *connection, const struct channel_region *region, void *destination,
                    size_t bytes, void *cookie)
{
    struct get *get = memory_allocate(sizeof *get);
    *get = (struct get){.operation.connection = connection,
                        .wanted = {.region = region->words[REGION_GET_SOURCE], .bytes = bytes},
                        .destination = destination,
                        .cookie = cookie};
    DL_APPEND(connection->gets.own, get);
    return get;
}

static void remove_get(struct ofi_gets *gets, struct get *get)
{
    DL_DELETE(gets->own, get);
    provider_deregister(&get->registration);
    free(get);
}

void get_finish(struct ofi_connection *connection, struct get *get, bool succeeded)
{
    void *cookie = get->cookie;
    remove_get(&connection->gets, get);
    connection->ofi->progressed = true;
    connection->ofi->events->get_done(&connection->channel, cookie, succeeded);
}

void get_fail_all(struct ofi_connection *connection)
{
    while (connection->gets.own)
        get_finish(connection, connection->gets.own, connection->gets.own->has_arrived);
}

void get_free_all(struct ofi_connection *connection)
{
    struct ofi_gets *gets = &connection->gets;
    while (gets->own)
        remove_get(gets, gets->own);
    while (gets->requests)
        get_remove_request(connection, gets->requests);
    HASH_DESTROY_ALL(gets->sources, free_source);
}
