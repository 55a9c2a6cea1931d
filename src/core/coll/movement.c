/* The standard's collectives that only move data: their checks, and their meaning between two groups. */
#include "core/coll/algorithms.h"
#include "core/coll/arguments.h"

int coll_barrier(struct comm *comm, const struct coll_form *form)
{
    return coll_scope_barrier(comm, COLL_BOTH_GROUPS, form);
}

int coll_bcast(void *buffer, MPI_Count count, struct datatype *datatype, int root, struct comm *comm,
               const struct coll_form *form)
{
    struct buffer data = {buffer, count, datatype};
    int error = arguments_check_root(root, comm);
    if (!error && root != MPI_PROC_NULL)
        error = arguments_check_buffer("", &data);
    if (error)
        return error;
    struct schedule room, *schedule = schedule_begin(&room, comm, COLL_BOTH_GROUPS, form);
    struct team local = team_local(schedule);
    if (root == MPI_PROC_NULL || !buffer_bytes(data))
        return schedule_end(schedule, form);
    if (root == MPI_ROOT) {
        schedule_send(schedule, coll_remote_offset(comm), data);
        return schedule_end(schedule, form);
    }
    if (comm->inter && local.rank == 0) {
        schedule_receive(schedule, coll_remote_offset(comm) + root, data);
        schedule_wait(schedule);
    }
    algorithm_bcast(schedule, &local, data, comm->inter ? 0 : root);
    return schedule_end(schedule, form);
}

static int check_rooted(bool gathers, struct buffer *mine, struct blocks_view *all, int root,
                        struct comm *comm)
{
    int error = arguments_check_root(root, comm);
    if (error || root == MPI_PROC_NULL)
        return error;
    if (is_root(root, comm))
        error = arguments_check_blocks(gathers ? "recv" : "send", all, comm->peers->size);
    if (error || root == MPI_ROOT)
        return error;
    if (is_root(root, comm) && mine->address == MPI_IN_PLACE) {
        *mine = block_at(all, root);
        return MPI_SUCCESS;
    }
    error = arguments_check_buffer(gathers ? "send" : "recv", mine);
    return error || !is_root(root, comm) ? error : arguments_check_apart(*mine, block_at(all, root));
}

static int rooted(bool gathers, struct buffer mine, struct blocks_view all, int root, struct comm *comm,
                  const struct coll_form *form)
{
    int error = check_rooted(gathers, &mine, &all, root, comm);
    if (error)
        return error;
    struct schedule room, *schedule = schedule_begin(&room, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (!comm->inter && !all.varied) {
        if (gathers)
            algorithm_gather(schedule, &peers, mine, &all, root);
        else
            algorithm_scatter(schedule, &peers, &all, mine, root);
    } else if (is_root(root, comm)) {
        if (!comm->inter)
            schedule_copy(schedule, gathers ? mine : block_at(&all, root),
                          gathers ? block_at(&all, root) : mine);
        algorithm_exchange(schedule, &peers, gathers ? NULL : &all, gathers ? &all : NULL);
    } else if (root != MPI_PROC_NULL && buffer_bytes(mine)) {
        (gathers ? schedule_send : schedule_receive)(schedule, team_place(&peers, root), mine);
    }
    return schedule_end(schedule, form);
}

int coll_gather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                const struct coll_form *form)
{
    return rooted(true, (struct buffer){(void *)sendbuf, sendcount, sendtype},
                  blocks_even(recvbuf, recvcount, recvtype), root, comm, form);
}

int coll_gatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 struct counts recvcounts, struct counts displs, struct datatype *recvtype, int root,
                 struct comm *comm, const struct coll_form *form)
{
    return rooted(true, (struct buffer){(void *)sendbuf, sendcount, sendtype},
                  blocks_varied(recvbuf, recvcounts, displs, recvtype, NULL), root, comm, form);
}

int coll_scatter(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                 const struct coll_form *form)
{
    return rooted(false, (struct buffer){recvbuf, recvcount, recvtype},
                  blocks_even(sendbuf, sendcount, sendtype), root, comm, form);
}

int coll_scatterv(const void *sendbuf, struct counts sendcounts, struct counts displs,
                  struct datatype *sendtype, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                  int root, struct comm *comm, const struct coll_form *form)
{
    return rooted(false, (struct buffer){recvbuf, recvcount, recvtype},
                  blocks_varied(sendbuf, sendcounts, displs, sendtype, NULL), root, comm, form);
}

static int allgather(struct buffer mine, struct blocks_view all, struct comm *comm,
                     const struct coll_form *form)
{
    bool in_place = is_in_place(mine.address, comm);
    int error = arguments_check_blocks("recv", &all, comm->peers->size);
    if (!error && !in_place)
        error = arguments_check_buffer("send", &mine);
    if (!error && !in_place && !comm->inter)
        error = arguments_check_apart(mine, block_at(&all, comm->rank));
    if (error)
        return error;
    struct schedule room, *schedule = schedule_begin(&room, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (comm->inter) {
        struct blocks_view repeated = blocks_repeated(mine);
        algorithm_exchange(schedule, &peers, &repeated, &all);
    } else {
        algorithm_allgather(schedule, &peers, in_place ? block_at(&all, comm->rank) : mine, &all);
    }
    return schedule_end(schedule, form);
}

int coll_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                   MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                   const struct coll_form *form)
{
    return allgather((struct buffer){(void *)sendbuf, sendcount, sendtype},
                     blocks_even(recvbuf, recvcount, recvtype), comm, form);
}

int coll_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                    struct counts recvcounts, struct counts displs, struct datatype *recvtype,
                    struct comm *comm, const struct coll_form *form)
{
    return allgather((struct buffer){(void *)sendbuf, sendcount, sendtype},
                     blocks_varied(recvbuf, recvcounts, displs, recvtype, NULL), comm, form);
}

static int alltoall(struct blocks_view send, struct blocks_view receive, struct comm *comm,
                    const struct coll_form *form)
{
    bool in_place = is_in_place(send.address, comm);
    int error = arguments_check_blocks("recv", &receive, comm->peers->size);
    if (!error && !in_place)
        error = arguments_check_blocks("send", &send, comm->peers->size);
    if (!error && !in_place)
        error = arguments_check_apart(block_at(&send, 0), block_at(&receive, 0));
    if (error)
        return error;
    struct schedule room, *schedule = schedule_begin(&room, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (comm->inter)
        algorithm_exchange(schedule, &peers, &send, &receive);
    else
        algorithm_alltoall(schedule, &peers, in_place ? NULL : &send, &receive);
    return schedule_end(schedule, form);
}

int coll_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                  MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                  const struct coll_form *form)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form);
}

int coll_alltoallv(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   struct datatype *sendtype, void *recvbuf, struct counts recvcounts, struct counts rdispls,
                   struct datatype *recvtype, struct comm *comm, const struct coll_form *form)
{
    return alltoall(blocks_varied(sendbuf, sendcounts, sdispls, sendtype, NULL),
                    blocks_varied(recvbuf, recvcounts, rdispls, recvtype, NULL), comm, form);
}

int coll_alltoallw(const void *sendbuf, struct counts sendcounts, struct counts sdispls,
                   const MPI_Datatype *sendtypes, void *recvbuf, struct counts recvcounts,
                   struct counts rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                   const struct coll_form *form)
{
    return alltoall(blocks_varied(sendbuf, sendcounts, sdispls, NULL, sendtypes),
                    blocks_varied(recvbuf, recvcounts, rdispls, NULL, recvtypes), comm, form);
}
