/* Wakes a process of this host that sleeps, with a datagram to its socket. That needs no descriptor for each
 * peer. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/pair_state.h"

/* Call after the store that the process is to see, and a fence. */
void wakeup_if_asleep(struct shm_transport *transport, struct segment *sleeper,
                      const struct shm_address *address);
/* For work that has come up outside a poll: another thread may be asleep, and must plan its sleep again. */
void wakeup_self(struct shm_transport *transport);
/* Empties this process's socket. */
void wakeup_receive_all(struct shm_transport *transport);
/* Whether the peer has certainly exited, or closed its transport. One that has not may be woken. */
bool wakeup_finds_peer_gone(struct shm_pair *pair);
/* Whether the peer's pid is known, and no process has it any more. Wakes nobody. */
bool wakeup_finds_peer_reaped(const struct shm_pair *pair);
