/* Makes channels: connects, accepts, and handles libfabric's event queue. Calls come from one thread at a
 * time. */
#pragma once

#include "transport/ofi/state.h"

/* The transport's operation. */
struct channel *connection_connect(struct transport *transport, const struct contact *peer, void *owner);
/* Handles one event of the event queue. False if there was none. */
bool connection_handle_event(struct ofi_transport *ofi);
