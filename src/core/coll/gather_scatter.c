#include "core/coll/gather_scatter.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/direct_exchange.h"
#include "core/coll/gather_scatter_algorithms.h"
#include "core/coll/team.h"

enum root_direction { TO_ROOT, FROM_ROOT };

static ALWAYS_INLINE int check_arguments(bool gathers, struct buffer *mine, struct blocks_view *all, int root,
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
    if (error || !is_root(root, comm))
        return error;
    return arguments_check_not_aliased(*mine, block_at(all, root));
}

/* Blocks of different sizes, and those between two groups, go straight to the root. */
static ALWAYS_INLINE void gather(struct schedule *schedule, const struct team *peers, struct buffer mine,
                                 const struct blocks_view *all, int root)
{
    const struct comm *comm = schedule->comm;
    if (!comm->inter && !all->varied) {
        algorithm_gather(schedule, peers, mine, all, root);
    } else if (is_root(root, comm)) {
        if (!comm->inter)
            schedule_copy(schedule, mine, block_at(all, root));
        direct_exchange(schedule, peers, NULL, all);
    } else if (root != MPI_PROC_NULL && buffer_bytes(mine)) {
        schedule_send(schedule, team_peer(peers, root), mine);
    }
}

static ALWAYS_INLINE void scatter(struct schedule *schedule, const struct team *peers,
                                  const struct blocks_view *all, struct buffer mine, int root)
{
    const struct comm *comm = schedule->comm;
    if (!comm->inter && !all->varied) {
        algorithm_scatter(schedule, peers, all, mine, root);
    } else if (!comm->inter && is_root(root, comm)) {
        direct_scatter(schedule, peers, all, mine);
    } else if (is_root(root, comm)) {
        direct_exchange(schedule, peers, all, NULL);
    } else if (root != MPI_PROC_NULL && buffer_bytes(mine)) {
        schedule_receive(schedule, team_peer(peers, root), mine);
    }
}

static ALWAYS_INLINE int gather_or_scatter(enum root_direction direction, struct buffer mine,
                                           struct blocks_view all, int root, struct comm *comm,
                                           const struct coll_form *form)
{
    int error = check_arguments(direction == TO_ROOT, &mine, &all, root, comm);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, COLL_BOTH_GROUPS, form);
    struct team peers = team_remote(schedule);
    if (direction == TO_ROOT)
        gather(schedule, &peers, mine, &all, root);
    else
        scatter(schedule, &peers, &all, mine, root);
    return coll_end(schedule, form);
}

int coll_gather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                const struct coll_form *form)
{
    return gather_or_scatter(TO_ROOT, (struct buffer){(void *)sendbuf, sendcount, sendtype},
                             blocks_even(recvbuf, recvcount, recvtype), root, comm, form);
}

int coll_gatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 struct counts recvcounts, struct counts displs, struct datatype *recvtype, int root,
                 struct comm *comm, const struct coll_form *form)
{
    return gather_or_scatter(TO_ROOT, (struct buffer){(void *)sendbuf, sendcount, sendtype},
                             blocks_varied(recvbuf, recvcounts, displs, recvtype, NULL), root, comm, form);
}

int coll_scatter(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                 const struct coll_form *form)
{
    return gather_or_scatter(FROM_ROOT, (struct buffer){recvbuf, recvcount, recvtype},
                             blocks_even(sendbuf, sendcount, sendtype), root, comm, form);
}

int coll_scatterv(const void *sendbuf, struct counts sendcounts, struct counts displs,
                  struct datatype *sendtype, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                  int root, struct comm *comm, const struct coll_form *form)
{
    return gather_or_scatter(FROM_ROOT, (struct buffer){recvbuf, recvcount, recvtype},
                             blocks_varied(sendbuf, sendcounts, displs, sendtype, NULL), root, comm, form);
}
