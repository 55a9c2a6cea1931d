/* Takes pairs through their states, and raises the events accepted and closed. Calls come from one thread at
 * a time. */
#pragma once

#include "transport/shm/pair_state.h"

struct shm_pair *pair_lifecycle_connect(struct shm_transport *transport, const struct contact *peer,
                                        void *owner);
/* Does what is due for every pair. Not from an event. True if an owner has anything to notice. */
bool pair_lifecycle_advance_all(struct shm_transport *transport, int64_t now);
/* Closes and frees them all. The peers keep the segment mapped, and read what is in it. */
void pair_lifecycle_close_all(struct shm_transport *transport);
