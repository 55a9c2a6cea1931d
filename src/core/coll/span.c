/* The collectives of the library's own protocols, whose arguments need no checks. */
#include "base/memory.h"
#include "core/coll/algorithms.h"
#include "core/op/op.h"

int coll_scope_barrier(struct comm *comm, enum coll_scope span, const struct coll_form *form)
{
    struct schedule room, *schedule = schedule_begin(&room, comm, span, form);
    struct team team = team_whole(schedule);
    algorithm_barrier(schedule, &team);
    return schedule_end(schedule, form);
}

int coll_scope_bcast(void *buffer, MPI_Count bytes, int root, struct comm *comm, enum coll_scope span,
                     const struct coll_form *form)
{
    struct schedule room, *schedule = schedule_begin(&room, comm, span, form);
    struct team team = team_whole(schedule);
    algorithm_bcast(schedule, &team, buffer_of_bytes(buffer, bytes), root);
    return schedule_end(schedule, form);
}

static int allgather(struct schedule *schedule, const void *mine, struct blocks_view all,
                     const struct coll_form *form)
{
    struct team team = team_whole(schedule);
    struct buffer block = block_at(&all, team.rank);
    algorithm_allgather(schedule, &team, mine == MPI_IN_PLACE ? block : buffer_of_bytes(mine, block.count),
                        &all);
    return schedule_end(schedule, form);
}

int coll_scope_allgather(const void *mine, void *all, MPI_Count bytes_each, struct comm *comm,
                         enum coll_scope span, const struct coll_form *form)
{
    struct schedule room;
    return allgather(schedule_begin(&room, comm, span, form), mine,
                     blocks_even(all, bytes_each, datatype_predefined(MPI_BYTE)), form);
}

static struct blocks_view varied_bytes(const void *address, const MPI_Count *bytes, const MPI_Count *offsets)
{
    return blocks_varied(address, (struct counts){bytes, true}, (struct counts){offsets, true},
                         datatype_predefined(MPI_BYTE), NULL);
}

int coll_scope_allgatherv(const void *mine, void *all, const MPI_Count *bytes, struct comm *comm,
                          enum coll_scope span, const struct coll_form *form)
{
    struct schedule room, *schedule = schedule_begin(&room, comm, span, form);
    MPI_Count *offsets = memory_zeroed((size_t)schedule->places.size, sizeof *offsets);
    for (int place = 1; place < schedule->places.size; place++)
        offsets[place] = offsets[place - 1] + bytes[place - 1];
    int error = allgather(schedule, mine, varied_bytes(all, bytes, offsets), form);
    free(offsets);
    return error;
}

int coll_scope_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, struct comm *comm, enum coll_scope span, const struct coll_form *form)
{
    struct schedule room, *schedule = schedule_begin(&room, comm, span, form);
    struct team team = team_whole(schedule);
    schedule->op = op_predefined(op);
    struct buffer in = {sendbuf == MPI_IN_PLACE ? recvbuf : (void *)sendbuf, count,
                        datatype_predefined(datatype)};
    algorithm_allreduce(schedule, &team, in, recvbuf);
    return schedule_end(schedule, form);
}

static int alltoall(struct blocks_view send, struct blocks_view receive, struct comm *comm,
                    enum coll_scope span, const struct coll_form *form)
{
    struct schedule room, *schedule = schedule_begin(&room, comm, span, form);
    struct team team = team_whole(schedule);
    algorithm_alltoall(schedule, &team, send.address == MPI_IN_PLACE ? NULL : &send, &receive);
    return schedule_end(schedule, form);
}

int coll_scope_alltoall(const void *sendbuf, void *recvbuf, MPI_Count bytes_each, struct comm *comm,
                        enum coll_scope span, const struct coll_form *form)
{
    struct datatype *byte = datatype_predefined(MPI_BYTE);
    return alltoall(blocks_even(sendbuf, bytes_each, byte), blocks_even(recvbuf, bytes_each, byte), comm,
                    span, form);
}

int coll_scope_alltoallv(const void *sendbuf, const MPI_Count *sendbytes, const MPI_Count *sdispls,
                         void *recvbuf, const MPI_Count *recvbytes, const MPI_Count *rdispls,
                         struct comm *comm, enum coll_scope span, const struct coll_form *form)
{
    return alltoall(varied_bytes(sendbuf, sendbytes, sdispls), varied_bytes(recvbuf, recvbytes, rdispls),
                    comm, span, form);
}
