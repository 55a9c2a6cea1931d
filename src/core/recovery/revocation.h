/* Revocation by context id. A process can revoke a communicator that it does not have, and learns of the
 * revocation of one that it does not have yet. Call with the global lock held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct comm;

/* MPIX_Comm_revoke and MPIX_Comm_is_revoked. */
int recovery_revoke(struct comm *comm);
int recovery_is_revoked(struct comm *comm, int *flag);

/* Revokes it here and notifies the other processes, unless it is known to be revoked already. */
void revocation_announce(uint64_t id);
/* Revokes it here only: another process has announced it. */
void revocation_apply(uint64_t id);

/* While it exists, the revocation of its source revokes its target. The caller owns the memory. */
struct revocation_dependency {
    uint64_t source, target;
    bool has_propagated;
    struct revocation_dependency *prev, *next;
};

/* Revokes the target at once if the source is revoked already. */
void revocation_add_dependency(struct revocation_dependency *dependency, uint64_t source, uint64_t target);
void revocation_remove_dependency(struct revocation_dependency *dependency);
