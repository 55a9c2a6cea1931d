/* A job has one series of checkpoints, since a part is known by its rank alone. This keeps two groups of
 * processes from overwriting each other's parts. The series has an owner, which is rank 0 of the communicator
 * that first used it. Only a communicator that includes the owner may use it, or one that follows a failure.
 * Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Whether this process knows that the owner may have terminated, before the launcher does. */
bool ownership_is_owner_lost(const struct comm *comm);
/* Collective. `is_owner_lost` says whether any member knows that. Returns an explained error. */
int ownership_claim(struct comm *comm, bool is_owner_lost);
