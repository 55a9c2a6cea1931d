/* The channel's get, for large messages: the receiver sends a request, and the sender answers with RDMA
 * writes. The first three are the channel's operations. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

bool rdma_register_buffer(struct channel *channel, const void *buffer, size_t bytes,
                          struct channel_region *region);
bool rdma_deregister_buffer(struct channel *channel, const struct channel_region *region, bool get_done);
enum get_result rdma_get(struct channel *channel, const struct channel_region *region, void *destination,
                         size_t bytes, void *cookie);
/* False if the record makes no sense. */
bool rdma_on_record(struct ofi_connection *connection, const struct ofi_record *record);
/* Goes on with the peer's get requests. */
void rdma_serve_requests(struct ofi_connection *connection);
void rdma_fail_gets(struct ofi_connection *connection);
/* After the endpoint is closed. */
void rdma_close(struct ofi_connection *connection);
