/* Lets one rank of each host read a launcher's key-value store for all the others. The leader is whichever
 * first binds a local socket that is named after the world. It is only a saving: a rank that has no leader,
 * or loses it, reads the store itself. Call during start-up, with the global lock held. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Once the world's id is known. A barrier of the world must come before the next call. */
void host_leader_join(void);
/* Waits for the leader's next result, and for its descriptor unless `descriptor` is NULL. False at once in
 * the leader. The caller then works the result out, and calls host_leader_send, or on an error
 * host_leader_leave.
 */
bool host_leader_receive(void *result, size_t bytes, int *descriptor);
/* Does nothing but in the leader. The descriptor may be -1. */
void host_leader_send(const void *result, size_t bytes, int descriptor);
void host_leader_leave(void);
