/* How two processes of a host come to share a segment: one makes it, connects to the other's socket, and
 * passes it over with the handshake. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/pair_state.h"

/* False, with errno set, if it cannot. */
bool shm_listen(struct shm_transport *transport);
/* Needs nothing of the peer: the kernel holds the connection and the memfd until the peer next looks. */
struct shm_pair *shm_connect(struct shm_transport *transport, const struct contact *peer);
/* Goes on with a pair that is connecting or sending its handshake. */
void shm_continue_connecting(struct shm_pair *pair);
void shm_accept_all(struct shm_transport *transport);
void shm_on_socket_readable(struct shm_pair *pair);
