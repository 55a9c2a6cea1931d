/* The collectives on a topology's neighborhood. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

/* The neighbors of this process, in the order of their blocks. MPI_PROC_NULL leaves a block alone. */
struct neighbors {
    int indegree, outdegree;
    const int *sources, *destinations;
    /* Both lists are (below, above) for each dimension; what is sent upwards arrives from below, also where
     * one process is both neighbors. */
    bool cartesian;
};

int coll_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                            void *recvbuf, MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                            const struct neighbors *neighbors, const struct coll_form *form);
int coll_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                             void *recvbuf, struct counts recvcounts, struct counts displs,
                             struct datatype *recvtype, struct comm *comm, const struct neighbors *neighbors,
                             const struct coll_form *form);
int coll_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                           MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                           const struct neighbors *neighbors, const struct coll_form *form);
int coll_neighbor_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                            struct datatype *sendtype, void *recvbuf, struct counts recvcounts,
                            struct counts rdispls, struct datatype *recvtype, struct comm *comm,
                            const struct neighbors *neighbors, const struct coll_form *form);
int coll_neighbor_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                            const MPI_Datatype *sendtypes, void *recvbuf, struct counts recvcounts,
                            struct counts rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                            const struct neighbors *neighbors, const struct coll_form *form);
