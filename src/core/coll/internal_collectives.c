#include "core/coll/internal_collectives.h"

#include "core/coll/allgather.h"
#include "core/coll/allreduce.h"
#include "core/coll/alltoall.h"
#include "core/coll/bcast.h"
#include "core/coll/begin_end.h"
#include "core/coll/buffer_blocks.h"
#include "core/coll/coll_state.h"
#include "core/coll/team.h"
#include "core/op/op.h"

int coll_scope_bcast(void *buffer, MPI_Count bytes, int root, struct comm *comm, enum coll_scope scope,
                     const struct coll_form *form)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, scope, form);
    struct team team = team_whole(schedule);
    algorithm_bcast(schedule, &team, buffer_of_bytes(buffer, bytes), root);
    return coll_end(schedule, form);
}

int coll_scope_allgather(const void *mine, void *all, MPI_Count bytes_each, struct comm *comm,
                         enum coll_scope scope, const struct coll_form *form)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, scope, form);
    struct team team = team_whole(schedule);
    struct blocks_view blocks = blocks_even(all, bytes_each, datatype_predefined(MPI_BYTE));
    struct buffer own =
        mine == MPI_IN_PLACE ? block_at(&blocks, team.rank) : buffer_of_bytes(mine, bytes_each);
    algorithm_allgather(schedule, &team, own, &blocks);
    return coll_end(schedule, form);
}

int coll_scope_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, struct comm *comm, enum coll_scope scope, const struct coll_form *form)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, scope, form);
    struct team team = team_whole(schedule);
    schedule->op = op_predefined(op);
    struct buffer in = {sendbuf == MPI_IN_PLACE ? recvbuf : (void *)sendbuf, count,
                        datatype_predefined(datatype)};
    algorithm_allreduce(schedule, &team, in, recvbuf);
    return coll_end(schedule, form);
}

static int alltoall(struct blocks_view send, struct blocks_view receive, struct comm *comm,
                    enum coll_scope scope, const struct coll_form *form)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, scope, form);
    struct team team = team_whole(schedule);
    algorithm_alltoall(schedule, &team, send.address == MPI_IN_PLACE ? NULL : &send, &receive);
    return coll_end(schedule, form);
}

int coll_scope_alltoall(const void *sendbuf, void *recvbuf, MPI_Count bytes_each, struct comm *comm,
                        enum coll_scope scope, const struct coll_form *form)
{
    struct datatype *byte = datatype_predefined(MPI_BYTE);
    return alltoall(blocks_even(sendbuf, bytes_each, byte), blocks_even(recvbuf, bytes_each, byte), comm,
                    scope, form);
}

int coll_scope_alltoallv(const void *sendbuf, const MPI_Count *sendbytes, const MPI_Count *sdispls,
                         void *recvbuf, const MPI_Count *recvbytes, const MPI_Count *rdispls,
                         struct comm *comm, enum coll_scope scope, const struct coll_form *form)
{
    return alltoall(blocks_of_bytes(sendbuf, sendbytes, sdispls),
                    blocks_of_bytes(recvbuf, recvbytes, rdispls), comm, scope, form);
}
