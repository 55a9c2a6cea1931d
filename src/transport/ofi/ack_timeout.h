/* Breaks a connection whose bytes the peer's host does not acknowledge, as when a firewall drops them. TCP
 * would try for a quarter of an hour. Its own time limit is of no use, since that also ends a connection
 * whose peer is merely not reading. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/busy_list.h"

void ack_timeout_check(struct ofi_transport *ofi);

/* Call when bytes go out. */
static inline void ack_timeout_watch(struct ofi_connection *connection)
{
    struct ofi_transport *ofi = connection->ofi;
    connection->awaits_ack = true;
    if (unlikely(!ofi->awaits_ack) && ofi->timeout) {
        ofi->awaits_ack = true;
        busy_list_wake_sleeper(ofi);
    }
}
