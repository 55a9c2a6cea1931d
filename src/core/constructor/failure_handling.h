/* What every constructor of a communicator, window or file does so that no member waits for ever after an
 * error (RECOVER-8).
 *
 * A constructor may succeed at some members and fail at others. The former would then wait on the new object
 * for members that do not have it, and so cannot revoke it. Therefore a member at which the constructor fails
 * revokes the new object, whose id it can derive. The caller owns the memory. Call with the global lock held.
 */
#pragma once

#include "core/comm/comm.h"
#include "core/progress/request.h"
#include "core/recovery/revocation.h"

/* For a constructor that communicates only on the parent. Returns `error`, having revoked `id` if it is one.
 */
int construction_revoke_on_error(uint64_t id, int error);

/* For one that takes several collective steps. It takes them on the new communicator, so that a member which
 * stops after a step that failed releases those that went on to the next. A member that has seen the parent
 * revoked may never join in, so between begin and end the revocation of the parent revokes the new
 * communicator too. */
struct construction {
    const struct comm *parent;
    struct revocation_dependency from_parent;
};
void construction_begin(struct construction *construction, const struct comm *parent, uint64_t id);
/* Returns the constructor's explained error, having revoked the new communicator if there is one. */
int construction_end(struct construction *construction, int error);
/* In place of construction_end, after an error that every member is known to have. */
void construction_cancel(struct construction *construction);

/* A program that survives failures expects a constructor to notice a member that failed before it. So under
 * that policy this is a barrier on `comm`, which has just been made from `parent` without one. After an error
 * `comm` is revoked and discarded. */
int construction_confirm(struct comm *comm, const struct comm *parent);
/* The same check on the parent, before the new communicator is made. With a request it does not block. */
int construction_check_parent(struct comm *comm, struct request **request);
/* NULL in a process that is not in the group. */
struct comm *construction_create_if_member(uint64_t id, struct group *group, const struct comm *parent);
/* Gives up a new communicator that the user will not get. */
void construction_discard(struct comm *comm);
