/* Records what has gone wrong with a connection or its link. Nothing is closed and no event is raised here,
 * so these may be called for a completion; the connection's timer does the rest. Errors are libfabric's, as
 * positive numbers. One that is about a shortage on this host terminates the process. Calls come from one
 * thread at a time. */
#pragma once

#include "transport/ofi/state.h"

/* A send or a write has failed. */
void link_fail_sending(struct ofi_connection *connection, int error);
/* FI_EP_MSG: nothing more will arrive on the link. The error may be 0. */
void link_end(struct ofi_connection *connection, int error);

/* Nothing more will arrive on any link, and closed is to be raised. */
void connection_end(struct ofi_connection *connection);
/* The same, with the link's latest error as the reason. */
void connection_fail(struct ofi_connection *connection);
/* The same, with a reason of the transport's own. */
void connection_give_up(struct ofi_connection *connection, int error, const char *text);
