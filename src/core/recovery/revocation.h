/* Revocation by context id. A process can revoke a communicator that it does not have, and hears of the
 * revocation of one that it does not have yet. Call with the global lock held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Revokes it here and tells the other processes, unless it is known to be revoked already. */
void revocation_announce(uint64_t id);
/* Revokes it here only: another process has announced it. */
void revocation_apply(uint64_t id);

/* While a link exists, the revocation of its source revokes its target. The caller owns the memory. */
struct revocation_link {
    uint64_t source, target;
    bool has_fired;
    struct revocation_link *prev, *next;
};

/* Fires at once if the source is revoked already. */
void revocation_link(struct revocation_link *link, uint64_t source, uint64_t target);
void revocation_unlink(struct revocation_link *link);
