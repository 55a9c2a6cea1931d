/* Collective operations: the functions behind the standard's, and plainer forms for the rest of the library.
 *
 * Each builds a schedule (schedule.h) and runs it in the form that its last argument asks for. It returns an
 * explained error. A datatype or an operation that is invalid arrives as NULL, and is an error only where it
 * matters. Arrays of counts are not needed after the call; the request of a nonblocking or persistent form
 * holds references to its communicator, datatypes and operation. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/progress/request.h"
#include "core/runtime/count_array.h"

struct info;
struct op;

enum coll_mode { COLL_BLOCKING, COLL_NONBLOCKING, COLL_PERSISTENT };

/* The request is set on success only. A nonblocking one may be complete already; otherwise the caller may set
 * its on_complete. Free it with class->release once it is complete. */
struct coll_form {
    enum coll_mode mode;
    struct info *info;
    struct request **request;
};
extern const struct coll_form coll_blocking;

int coll_barrier(struct comm *comm, const struct coll_form *form);
int coll_bcast(void *buffer, MPI_Count count, struct datatype *datatype, int root, struct comm *comm,
               const struct coll_form *form);

int coll_gather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                const struct coll_form *form);
int coll_gatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 struct counts recvcounts, struct counts displs, struct datatype *recvtype, int root,
                 struct comm *comm, const struct coll_form *form);
int coll_scatter(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                 const struct coll_form *form);
int coll_scatterv(const void *sendbuf, struct counts sendcounts, struct counts displs,
                  struct datatype *sendtype, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                  int root, struct comm *comm, const struct coll_form *form);

int coll_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                   MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                   const struct coll_form *form);
int coll_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                    struct counts recvcounts, struct counts displs, struct datatype *recvtype,
                    struct comm *comm, const struct coll_form *form);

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

int coll_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                int root, struct comm *comm, const struct coll_form *form);
int coll_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                   struct op *op, struct comm *comm, const struct coll_form *form);
int coll_reduce_scatter(const void *sendbuf, void *recvbuf, struct counts recvcounts,
                        struct datatype *datatype, struct op *op, struct comm *comm,
                        const struct coll_form *form);
int coll_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                              struct datatype *datatype, struct op *op, struct comm *comm,
                              const struct coll_form *form);
int coll_scan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
              struct comm *comm, const struct coll_form *form);
int coll_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                struct comm *comm, const struct coll_form *form);

/* The neighbours of this process, in the order of their blocks. MPI_PROC_NULL leaves a block alone. */
struct neighbors {
    int indegree, outdegree;
    const int *sources, *destinations;
    /* Both lists are (below, above) for each dimension; what is sent upwards arrives from below, also where
     * one process is both neighbours. */
    bool cartesian;
};

int coll_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                            void *recvbuf, MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                            const struct neighbors *neighbours, const struct coll_form *form);
int coll_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                             void *recvbuf, struct counts recvcounts, struct counts displs,
                             struct datatype *recvtype, struct comm *comm, const struct neighbors *neighbours,
                             const struct coll_form *form);
int coll_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                           MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                           const struct neighbors *neighbours, const struct coll_form *form);
int coll_neighbor_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                            struct datatype *sendtype, void *recvbuf, struct counts recvcounts,
                            struct counts rdispls, struct datatype *recvtype, struct comm *comm,
                            const struct neighbors *neighbours, const struct coll_form *form);
int coll_neighbor_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                            const MPI_Datatype *sendtypes, void *recvbuf, struct counts recvcounts,
                            struct counts rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                            const struct neighbors *neighbours, const struct coll_form *form);

/* For the library's own protocols: collectives with the meaning that they have on an intracommunicator, among
 * the members of a span. On an intracommunicator the two spans are the same. One group of an
 * intercommunicator may run collectives of COLL_LOCAL_GROUP that the other does not. `mine` and `sendbuf` may
 * be MPI_IN_PLACE; counts and displacements are in bytes. Pass &coll_blocking to wait. */
enum coll_scope { COLL_LOCAL_GROUP, COLL_BOTH_GROUPS };

/* The places in COLL_BOTH_GROUPS of rank 0 of the local and of the remote group. One group follows the other,
 * in an order on which both agree. */
int coll_local_offset(const struct comm *comm);
int coll_remote_offset(const struct comm *comm);

int coll_scope_barrier(struct comm *comm, enum coll_scope span, const struct coll_form *form);
int coll_scope_bcast(void *buffer, MPI_Count bytes, int root, struct comm *comm, enum coll_scope span,
                     const struct coll_form *form);
int coll_scope_allgather(const void *mine, void *all, MPI_Count bytes_each, struct comm *comm,
                         enum coll_scope span, const struct coll_form *form);
/* The blocks follow each other in `all` with no gap. */
int coll_scope_allgatherv(const void *mine, void *all, const MPI_Count *bytes, struct comm *comm,
                          enum coll_scope span, const struct coll_form *form);
/* The datatype and the operation are predefined. */
int coll_scope_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, struct comm *comm, enum coll_scope span, const struct coll_form *form);
int coll_scope_alltoall(const void *sendbuf, void *recvbuf, MPI_Count bytes_each, struct comm *comm,
                        enum coll_scope span, const struct coll_form *form);
int coll_scope_alltoallv(const void *sendbuf, const MPI_Count *sendbytes, const MPI_Count *sdispls,
                         void *recvbuf, const MPI_Count *recvbytes, const MPI_Count *rdispls,
                         struct comm *comm, enum coll_scope span, const struct coll_form *form);

/* Has a failure end the collectives of its communicators. */
void coll_watch_processes(void);
