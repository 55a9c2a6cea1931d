/* MPI_Alltoall, MPI_Alltoallv and MPI_Alltoallw, and their algorithms. coll.h has the rules of all
 * collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

struct blocks_view;
struct schedule;
struct team;

int coll_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                  MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                  const struct coll_form *form);
int coll_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   struct datatype *sendtype, void *recvbuf, struct counts recvcounts, struct counts rdispls,
                   struct datatype *recvtype, struct comm *comm, const struct coll_form *form);
/* Arrays of counts and of datatypes are checked here, element by element. */
int coll_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   const MPI_Datatype *sendtypes, void *recvbuf, struct counts recvcounts,
                   struct counts rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                   const struct coll_form *form);

/* `send` is NULL for an exchange in place. */
void algorithm_alltoall(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                        const struct blocks_view *receive);
