/* The receiving half of a channel: keeps receives posted, puts packets in order, and unpacks them into
 * events. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

/* Takes in the packets that have arrived. True if there were any. */
bool receiver_deliver(struct ofi_connection *connection);
/* Where a connection has its own receive: posts that, if it is due. */
void receiver_post(struct ofi_connection *connection);
/* Where all share the receives: posts those that are missing. */
void receiver_post_shared(struct ofi_transport *ofi);
/* Call when a link that was up is given up. A packet that was half received may keep a shared receive for
 * ever. */
void receiver_replace_shared(struct ofi_connection *connection);
/* FI_EP_MSG: the endpoint is closed, and its completions are read. */
void receiver_on_link_closed(struct ofi_connection *connection);
void receiver_free(struct ofi_connection *connection);
/* False unless the record's payload is an address of this network. */
bool receiver_read_address(const struct ofi_connection *connection, const struct ofi_record *record,
                           struct fabric_address *address);
