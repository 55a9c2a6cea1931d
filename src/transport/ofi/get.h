/* What the channel's get needs on both kinds of endpoint: the buffers that the owner has registered, the
 * peer's requests for them, and this side's own gets. rdma_write.c moves the bytes on FI_EP_MSG, and
 * bulk_endpoint.c on FI_EP_RDM.
 *
 * Those bytes are never replayed. A get that a broken link may have cut fails, and the owner moves the
 * message in frames instead. It fails only after the sender's answer, so the sender's buffer is no longer
 * being read by then. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

struct get_source {
    uint64_t region;
    const uint8_t *buffer;
    size_t bytes;
    struct ofi_registration registration; /* FI_EP_MSG only */
    bool is_deregistered;
    bool is_being_read;
    UT_hash_handle hh;
};

/* A request of the peer's, and how far it is served. */
struct get_request {
    struct ofi_operation operation;
    struct ofi_get_request wanted;
    struct fabric_address destination;    /* FI_EP_RDM only */
    struct ofi_registration registration; /* the same */
    uint64_t bytes_posted;
    bool is_posted;
    bool has_failed;
    struct get_request *prev, *next;
};

struct get {
    struct ofi_operation operation;
    struct ofi_get_request wanted;
    void *destination;
    void *cookie;
    struct ofi_registration registration;
    bool is_requested; /* the peer has been asked */
    bool is_posted;    /* FI_EP_RDM only, as is the rest */
    bool has_arrived;
    bool is_aborted; /* the peer has been told to stop */
    bool is_denied;
    bool may_be_cut; /* so it cannot succeed */
    struct get *prev, *next;
};

void get_add_source(struct ofi_connection *connection, const void *buffer, size_t bytes,
                    struct ofi_registration registration, struct channel_region *region);
/* The channel's operation. */
bool get_deregister_buffer(struct channel *channel, const struct channel_region *region, bool get_done);

struct get_request *get_add_request(struct ofi_connection *connection, const struct ofi_get_request *wanted);
/* NULL if the request cannot be served. */
struct get_source *get_source_for(struct ofi_connection *connection, const struct get_request *request);
/* Tells whether libfabric is reading the request's source. */
void get_set_posted(struct ofi_connection *connection, struct get_request *request, bool is_posted);
void get_remove_request(struct ofi_connection *connection, struct get_request *request);

struct get *get_add(struct ofi_connection *connection, const struct channel_region *region, void *destination,
                    size_t bytes, void *cookie);
/* Frees it, and raises get_done. */
void get_finish(struct ofi_connection *connection, struct get *get, bool succeeded);

/* These two are for when libfabric no longer touches the buffers. */
void get_fail_all(struct ofi_connection *connection);
void get_free_all(struct ofi_connection *connection);
