/* Records that a connection has broken or is being drained, and why. No event is raised here; see
 * connection_close.h. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

/* Keeps libfabric's error, a positive number, as the reason for the closing that will follow. If it is about
 * a shortage on this host, the process terminates instead. */
void connection_note_error(struct ofi_connection *connection, int error);
void connection_break(struct ofi_connection *connection);
/* Both of the above. */
void connection_fail(struct ofi_connection *connection, int error);
/* Breaks it for a reason of the transport's own. */
void connection_give_up(struct ofi_connection *connection, int error, const char *text);
/* The channel's operation. */
void connection_drain(struct channel *channel);
/* Nothing more can be sent. What the peer had sent may be unread still, so the connection is drained. */
void connection_fail_sending(struct ofi_connection *connection);
