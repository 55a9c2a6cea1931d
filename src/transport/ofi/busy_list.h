/* When a connection is served next: by the next poll, or when its timer is due. Also the wake-up of a thread
 * that sleeps meanwhile. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

void busy_list_add(struct ofi_connection *connection);
/* For a connection that waits for something that no descriptor signals. Sleeps are short while it does. */
void busy_list_add_retrying(struct ofi_connection *connection);
void busy_list_remove(struct ofi_connection *connection);
/* Makes its timer due by that time; 0 for at once. */
void busy_list_wake_by(struct ofi_connection *connection, int64_t time);
/* Ends the sleep of a thread that has armed the transport. */
void busy_list_wake_sleeper(struct ofi_transport *ofi);
