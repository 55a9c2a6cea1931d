/* The end of a channel: finishing a drain, raising closed, and closing the endpoint, which is what fences a
 * peer. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

/* Raises closed on the channels that are broken or drained. True if there were any. */
bool connection_report_closed(struct ofi_transport *ofi);
/* From here on libfabric touches no buffer of the connection's. */
void connection_close_endpoint(struct ofi_connection *connection);
/* The channel's operation. */
void connection_close(struct channel *channel);
void connection_free_closed(struct ofi_transport *ofi);
