/* The end of a channel: draining, raising closed, lingering and freeing. Calls come from one thread at a
 * time. */
#pragma once

#include "transport/ofi/state.h"

/* The channel's operations. */
void connection_drain(struct channel *channel);
void connection_close(struct channel *channel);

/* For the timer of a connection that has ended, is being drained, or lingers. Returns when to call it again.
 */
int64_t connection_check_ending(struct ofi_connection *connection, int64_t now);
void connection_free_retired(struct ofi_transport *ofi);
