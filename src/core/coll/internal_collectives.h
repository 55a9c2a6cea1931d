/* Collectives for the library's own protocols, whose arguments need no checks. They have the meaning that
 * they have on an intracommunicator, among the participants of a scope. One group of an intercommunicator may
 * run collectives of COLL_LOCAL_GROUP that the other does not. `mine` and `sendbuf` may be MPI_IN_PLACE;
 * counts and displacements are in bytes. Pass &coll_blocking to wait. coll_scope_barrier is in barrier.h.
 * Call with the global lock held. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/coll/participants.h"

int coll_scope_bcast(void *buffer, MPI_Count bytes, int root, struct comm *comm, enum coll_scope scope,
                     const struct coll_form *form);
int coll_scope_allgather(const void *mine, void *all, MPI_Count bytes_each, struct comm *comm,
                         enum coll_scope scope, const struct coll_form *form);
/* The datatype and the operation are predefined. */
int coll_scope_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, struct comm *comm, enum coll_scope scope, const struct coll_form *form);
int coll_scope_alltoall(const void *sendbuf, void *recvbuf, MPI_Count bytes_each, struct comm *comm,
                        enum coll_scope scope, const struct coll_form *form);
int coll_scope_alltoallv(const void *sendbuf, const MPI_Count *sendbytes, const MPI_Count *sdispls,
                         void *recvbuf, const MPI_Count *recvbytes, const MPI_Count *rdispls,
                         struct comm *comm, enum coll_scope scope, const struct coll_form *form);
