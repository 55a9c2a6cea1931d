/* Whom an ending reaches, and the telling of it. Any thread may call these. */
#pragma once

#include "base/agent_link.h"
#include "core/comm/comm.h"

/* Tells mpiexec, then the other ranks, that the members of `comm` end; NULL is every connected process. */
void scope_announce(const struct comm *comm, enum termination_cause reason, int status);
/* A stand-in for MPI_COMM_SELF, which a process that has only sessions lacks. */
struct comm *scope_of_self(void);
/* The communicator of the object on which MPI_ERRORS_ABORT was raised, which may be NULL. */
struct comm *scope_of_object(struct object *object);
