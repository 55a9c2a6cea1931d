/* Watches a connection that awaits an answer: probes the peer, and gives the connection up if that stays
 * silent.
 *
 * Silence alone proves nothing, since a peer that is stopped, or in a long write to a file, takes no packets.
 * So the owner is asked to find out, by another way, whether the peer is polling. Calls come from one thread
 * at a time. */
#pragma once

#include "transport/ofi/state.h"

void watch_turn_on(struct ofi_connection *connection);

/* Call when something has gone out that the peer must answer. */
static inline void watch_start(struct ofi_connection *connection)
{
    if (unlikely(!connection->watch.is_on))
        watch_turn_on(connection);
}

/* libfabric has said FI_EAGAIN. Has the connection served again, less and less often. */
void watch_retry_soon(struct ofi_connection *connection);
/* Whether a packet has been taken in since the last call. If so, the silence begins anew. */
bool watch_has_heard(struct ofi_connection *connection, int64_t now);
/* For the connection's timer. Returns when to call it again. */
int64_t watch_check(struct ofi_connection *connection, int64_t now);
void watch_note_peer_polling(struct ofi_connection *connection);
