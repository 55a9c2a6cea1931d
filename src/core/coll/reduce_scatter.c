#include "core/coll/reduce_scatter.h"

#include "base/memory.h"
#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/recursive_halving.h"
#include "core/coll/reduce.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/slot_reduction.h"
#include "core/coll/team.h"
#include "core/op/op.h"
#include "core/runtime/error_detail.h"

static void scatter_from_rank_0(struct schedule *schedule, const struct team *team, struct buffer whole,
                                struct buffer mine, const MPI_Count *bounds)
{
    if (team->rank != 0) {
        schedule_receive(schedule, team_peer(team, 0), mine);
        return;
    }
    for (int rank = 1; rank < team->size; rank++)
        schedule_send(schedule, team_peer(team, rank), buffer_slice(whole, bounds[rank], bounds[rank + 1]));
    schedule_copy(schedule, buffer_slice(whole, 0, bounds[1]), mine);
}

void algorithm_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                              const MPI_Count *bounds)
{
    if (slots_pay_among_all(schedule, team, buffer_bytes(in))) {
        slot_reduce_scatter(schedule, team->tree, in, out, bounds);
        return;
    }
    if (schedule->op->commutative && team->size > 1) {
        halving_reduce_scatter(schedule, team, in, out, bounds);
        return;
    }
    struct buffer whole = team->rank == 0 ? scratch_like(schedule, in) : in;
    struct buffer mine = {out, bounds[team->rank + 1] - bounds[team->rank], in.datatype};
    algorithm_reduce(schedule, team, in, whole.address, 0);
    scatter_from_rank_0(schedule, team, whole, mine, bounds);
    schedule_wait(schedule);
}

static void reduce_scatter_between_groups(struct schedule *schedule, struct buffer in, struct buffer mine,
                                          const MPI_Count *bounds)
{
    struct team local = team_local(schedule);
    struct buffer whole = local.rank == 0 ? scratch_like(schedule, in) : in;
    reduce_swap_between_groups(schedule, in, whole);
    scatter_from_rank_0(schedule, &local, whole, mine, bounds);
}

/* Without `counts`, every rank gets `each`. */
static int reduce_scatter(struct buffer in, void *out, const struct counts *counts, MPI_Count each,
                          struct op *op, struct comm *comm, const struct coll_form *form)
{
    MPI_Count *bounds = memory_zeroed((size_t)comm->size + 1, sizeof *bounds);
    int error = MPI_SUCCESS;
    for (int rank = 0; rank < comm->size && !error; rank++) {
        MPI_Count count = counts ? counts_at(*counts, rank) : each;
        if (count < 0)
            error = error_detail(MPI_ERR_COUNT, "the count of rank %d is %lld", rank, (long long)count);
        bounds[rank + 1] = bounds[rank] + count;
    }
    in.count = bounds[comm->size];
    struct buffer mine = {out, bounds[comm->rank + 1] - bounds[comm->rank], in.datatype};
    if (!error)
        error = reduction_check_arguments(&in, mine, op, comm);
    if (!error) {
        struct schedule storage;
        struct schedule *schedule = coll_begin_reduction(&storage, comm, op, form);
        struct team local = team_local(schedule);
        if (buffer_bytes(in) && comm->inter)
            reduce_scatter_between_groups(schedule, in, mine, bounds);
        else if (buffer_bytes(in))
            algorithm_reduce_scatter(schedule, &local, in, out, bounds);
        error = coll_end(schedule, form);
    }
    free(bounds);
    return error;
}

int coll_reduce_scatter(const void *sendbuf, void *recvbuf, struct counts recvcounts,
                        struct datatype *datatype, struct op *op, struct comm *comm,
                        const struct coll_form *form)
{
    if (!recvcounts.values)
        return error_detail(MPI_ERR_ARG, "recvcounts is NULL");
    return reduce_scatter((struct buffer){(void *)sendbuf, 0, datatype}, recvbuf, &recvcounts, 0, op, comm,
                          form);
}

int coll_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                              struct datatype *datatype, struct op *op, struct comm *comm,
                              const struct coll_form *form)
{
    return reduce_scatter((struct buffer){(void *)sendbuf, 0, datatype}, recvbuf, NULL, recvcount, op, comm,
                          form);
}
