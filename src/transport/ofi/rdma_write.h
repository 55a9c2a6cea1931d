/* The channel's get on FI_EP_MSG: the receiver sends a request, and the sender answers with RDMA writes. The
 * first two are the channel's operations. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

bool rdma_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                          struct channel_region *region);
enum get_result rdma_get(struct channel *channel, const struct channel_region *region, void *destination,
                         size_t bytes, void *cookie);
/* False if the record makes no sense. */
bool rdma_on_record(struct ofi_connection *connection, const struct ofi_record *record);
/* Goes on with the peer's requests. */
void rdma_serve_requests(struct ofi_connection *connection);
/* The endpoint is closed, and its completions are read. */
void rdma_on_link_closed(struct ofi_connection *connection);
