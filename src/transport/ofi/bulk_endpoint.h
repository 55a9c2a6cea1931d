/* The channel's get on FI_EP_RDM. The receiver posts a tagged receive into the owner's buffer and sends a
 * request, and the sender answers with one tagged message. So nothing depends on the order of two messages.
 *
 * Only closing an endpoint stops a provider from using a buffer: after fi_cancel, fi_av_remove and the
 * closing of its registration, a peer that wakes can still write to it. So these messages have an endpoint of
 * their own, which is opened for the first of them. When one does not end well, the endpoint is closed, which
 * fails the others too. Their bytes then go in frames, and a new endpoint is opened later.
 *
 * The first two are the channel's operations. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

bool bulk_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                          struct channel_region *region);
enum get_result bulk_get(struct channel *channel, const struct channel_region *region, void *destination,
                         size_t bytes, void *cookie);
/* False if the record makes no sense. */
bool bulk_on_record(struct ofi_connection *connection, const struct ofi_record *record);
/* Goes on with the gets of both sides. */
void bulk_serve(struct ofi_connection *connection);
/* Afterwards libfabric touches no buffer of the connection's owner. */
void bulk_release_buffers(struct ofi_connection *connection);

/* Call only while it is open. */
void bulk_poll(struct ofi_transport *ofi);
void bulk_free(struct ofi_transport *ofi);
