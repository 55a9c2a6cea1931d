/* The receiving half of a channel: keeps receives posted, and unpacks their packets into events. Calls come
 * from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

void receiver_start(struct ofi_connection *connection);
void receiver_deliver(struct ofi_connection *connection);
