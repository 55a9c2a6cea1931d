/* How two processes of a host come to map each other's segments. Each connects to the other's listener, sends
 * its handshake with its memfd, and closes the connection. That needs nothing of the peer: the kernel holds
 * all three until the peer next looks. No event is raised here. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/pair_state.h"

/* Binds the sockets, and adds them to the transport's descriptor. False, with errno set, if it cannot. */
bool shm_listen(struct shm_transport *transport);
void shm_stop_listening(struct shm_transport *transport);
/* Opens a pair that is connecting, or has it tried again later. */
void shm_send_handshake(struct shm_pair *pair);
/* Attaches a pair for each handshake that was sent before the call, and creates those that are missing. */
void shm_receive_handshakes(struct shm_transport *transport);
