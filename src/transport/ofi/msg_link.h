/* Links on FI_EP_MSG: connects, accepts, and connects again when an endpoint breaks. Closing the endpoint is
 * what fences a peer. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

extern const struct link_operations msg_link_operations;

/* Whether libfabric may touch a buffer of the connection's owner. */
bool msg_link_uses_buffers(const struct ofi_connection *connection);
