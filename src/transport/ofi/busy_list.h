/* The connections that the next poll must serve, and the wake-up of a thread that sleeps meanwhile. Calls
 * come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

void busy_list_add(struct ofi_connection *connection);
/* For a connection that waits for something that no descriptor signals. Sleeps are short while it does. */
void busy_list_add_retrying(struct ofi_connection *connection);
/* Ends the sleep of a thread that has armed the transport. */
void busy_list_wake_sleeper(struct ofi_transport *ofi);
