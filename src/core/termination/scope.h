/* Which processes a quit or an abort terminates, and its announcement. Any thread may call these. */
#pragma once

#include "base/termination.h"
#include "core/comm/comm.h"

/* Announces to the launcher, then by gossip, that the members of `comm` terminate. NULL is every
 * connected process. */
void scope_announce(const struct comm *comm, enum termination_cause cause, int status);
/* A stand-in for MPI_COMM_SELF, which a process that has only sessions lacks. */
struct comm *scope_of_self(void);
/* The communicator of the object on which MPI_ERRORS_ABORT was raised, which may be NULL. */
struct comm *scope_of_object(struct object *object);
