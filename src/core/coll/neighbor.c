#include "core/coll/neighbor.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/runtime/error_detail.h"

static int exchange(struct blocks_view send, struct blocks_view receive, struct comm *comm,
                    const struct neighbors *neighbors, const struct coll_form *form)
{
    if (!neighbors)
        return error_detail(MPI_ERR_TOPOLOGY, "comm has no topology");
    int error = arguments_check_blocks("send", &send, neighbors->outdegree);
    if (!error)
        error = arguments_check_blocks("recv", &receive, neighbors->indegree);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_LOCAL_GROUP, form);
    /* The sends come first: a receive may copy a long message at once, for which the neighbours would wait.
     */
    for (int index = 0; index < neighbors->outdegree; index++)
        if (neighbors->destinations[index] != MPI_PROC_NULL)
            schedule_send(schedule, neighbors->destinations[index], block_at(&send, index));
    /* Messages from one process match in order, so a grid receives each pair of blocks the other way round.
     */
    for (int i = 0; i < neighbors->indegree; i++) {
        int index = neighbors->cartesian ? i ^ 1 : i;
        if (neighbors->sources[index] != MPI_PROC_NULL)
            schedule_receive(schedule, neighbors->sources[index], block_at(&receive, index));
    }
    return coll_end(schedule, form);
}

int coll_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                            void *recvbuf, MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                            const struct neighbors *neighbors, const struct coll_form *form)
{
    return exchange(blocks_repeated((struct buffer){(void *)sendbuf, sendcount, sendtype}),
                    blocks_even(recvbuf, recvcount, recvtype), comm, neighbors, form);
}

int coll_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                             void *recvbuf, struct counts recvcounts, struct counts displs,
                             struct datatype *recvtype, struct comm *comm, const struct neighbors *neighbors,
                             const struct coll_form *form)
{
    return exchange(blocks_repeated((struct buffer){(void *)sendbuf, sendcount, sendtype}),
                    blocks_varied(recvbuf, recvcounts, displs, recvtype, NULL), comm, neighbors, form);
}

int coll_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                           MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                           const struct neighbors *neighbors, const struct coll_form *form)
{
    return exchange(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, neighbors, form);
}

int coll_neighbor_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                            struct datatype *sendtype, void *recvbuf, struct counts recvcounts,
                            struct counts rdispls, struct datatype *recvtype, struct comm *comm,
                            const struct neighbors *neighbors, const struct coll_form *form)
{
    return exchange(blocks_varied(sendbuf, sendcounts, sdispls, sendtype, NULL),
                    blocks_varied(recvbuf, recvcounts, rdispls, recvtype, NULL), comm, neighbors, form);
}

int coll_neighbor_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                            const MPI_Datatype *sendtypes, void *recvbuf, struct counts recvcounts,
                            struct counts rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                            const struct neighbors *neighbors, const struct coll_form *form)
{
    return exchange(blocks_varied(sendbuf, sendcounts, sdispls, NULL, sendtypes),
                    blocks_varied(recvbuf, recvcounts, rdispls, NULL, recvtypes), comm, neighbors, form);
}
