/* The standard's reductions: their checks, and their meaning between two groups. */
#include "base/memory.h"
#include "core/coll/arguments.h"
#include "core/coll/pof2.h"
#include "core/op/op.h"
#include "core/runtime/error_detail.h"

static int check_operation(const struct op *op, struct buffer model)
{
    model.address = &model; /* the caller checks the addresses */
    int error = arguments_check_buffer("", &model);
    if (error)
        return error;
    return op ? op_check(op, model.datatype)
              : error_detail(MPI_ERR_OP, "op is MPI_OP_NULL or has been freed");
}

/* Checks all three, and makes `in` the output if the reduction is in place. */
static int check_reduction(struct buffer *in, struct buffer out, const struct op *op, const struct comm *comm)
{
    bool in_place = is_in_place(in->address, comm);
    int error = check_operation(op, *in);
    if (in_place)
        in->address = out.address;
    if (!error)
        error = arguments_check_buffer("recv", &out);
    if (!error)
        error = arguments_check_buffer("send", in);
    return error || in_place ? error : arguments_check_apart(*in, out);
}

static struct schedule *begin(struct schedule *room, struct comm *comm, const struct op *op,
                              const struct coll_form *form)
{
    struct schedule *schedule = schedule_begin(room, comm, COLL_BOTH_GROUPS, form);
    schedule->op = op;
    return schedule;
}

/* Reduces within the local group, whose rank 0 starts to send the result to a remote rank. */
static void reduce_for_remote(struct schedule *schedule, struct buffer in, int remote_rank)
{
    struct team local = team_local(schedule);
    struct buffer sum = local.rank == 0 ? schedule_buffer_like(schedule, in) : in;
    algorithm_reduce(schedule, &local, in, sum.address, 0);
    if (local.rank == 0)
        schedule_send(schedule, coll_remote_offset(schedule->comm) + remote_rank, sum);
}

static int check_reduce(struct buffer *in, void *out, const struct op *op, int root, const struct comm *comm)
{
    int error = arguments_check_root(root, comm);
    if (error || root == MPI_PROC_NULL)
        return error;
    if (!comm->inter && root == comm->rank)
        return check_reduction(in, buffer_at(*in, out), op, comm);
    if (root == MPI_ROOT)
        in->address = out;
    error = check_operation(op, *in);
    return error ? error : arguments_check_buffer(root == MPI_ROOT ? "recv" : "send", in);
}

int coll_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                int root, struct comm *comm, const struct coll_form *form)
{
    struct buffer in = {(void *)sendbuf, count, datatype};
    int error = check_reduce(&in, recvbuf, op, root, comm);
    if (error)
        return error;
    struct schedule room, *schedule = begin(&room, comm, op, form);
    struct team local = team_local(schedule);
    if (root == MPI_PROC_NULL || !buffer_bytes(in))
        return schedule_end(schedule, form);
    if (root == MPI_ROOT)
        schedule_receive(schedule, coll_remote_offset(comm), in);
    else if (comm->inter)
        reduce_for_remote(schedule, in, root);
    else
        algorithm_reduce(schedule, &local, in, recvbuf, root);
    return schedule_end(schedule, form);
}

/* Gives rank 0 of each group the other group's result. */
static void swap_sums(struct schedule *schedule, struct buffer in, struct buffer out)
{
    reduce_for_remote(schedule, in, 0);
    if (schedule->comm->rank == 0)
        schedule_receive(schedule, coll_remote_offset(schedule->comm), out);
    schedule_wait(schedule);
}

int coll_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                   struct op *op, struct comm *comm, const struct coll_form *form)
{
    struct buffer in = {(void *)sendbuf, count, datatype}, out = {recvbuf, count, datatype};
    int error = check_reduction(&in, out, op, comm);
    if (error)
        return error;
    struct schedule room, *schedule = begin(&room, comm, op, form);
    struct team local = team_local(schedule);
    if (buffer_bytes(in) && !comm->inter) {
        algorithm_allreduce(schedule, &local, in, recvbuf);
    } else if (buffer_bytes(in)) {
        swap_sums(schedule, in, out);
        algorithm_bcast(schedule, &local, out, 0);
    }
    return schedule_end(schedule, form);
}

static void reduce_scatter_between(struct schedule *schedule, struct buffer in, struct buffer mine,
                                   const MPI_Count *bounds)
{
    struct team local = team_local(schedule);
    struct buffer whole = local.rank == 0 ? schedule_buffer_like(schedule, in) : in;
    swap_sums(schedule, in, whole);
    for (int rank = 1; local.rank == 0 && rank < local.size; rank++)
        schedule_send(schedule, team_place(&local, rank),
                      buffer_slice(whole, bounds[rank], bounds[rank + 1]));
    if (local.rank == 0)
        schedule_copy(schedule, buffer_slice(whole, 0, bounds[1]), mine);
    else
        schedule_receive(schedule, team_place(&local, 0), mine);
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
        error = check_reduction(&in, mine, op, comm);
    if (!error) {
        struct schedule room, *schedule = begin(&room, comm, op, form);
        struct team local = team_local(schedule);
        if (buffer_bytes(in) && comm->inter)
            reduce_scatter_between(schedule, in, mine, bounds);
        else if (buffer_bytes(in))
            algorithm_reduce_scatter(schedule, &local, in, out, bounds);
        error = schedule_end(schedule, form);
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

static int scan(struct buffer in, void *out, bool inclusive, struct op *op, struct comm *comm,
                const struct coll_form *form)
{
    bool has_result = inclusive || comm->rank > 0;
    int error = comm_check_intra(comm);
    if (!error)
        error = check_reduction(
            &in, (struct buffer){out, has_result || out == in.address ? in.count : 0, in.datatype}, op, comm);
    if (error)
        return error;
    struct schedule room, *schedule = begin(&room, comm, op, form);
    struct team team = team_whole(schedule);
    if (buffer_bytes(in))
        algorithm_scan(schedule, &team, in, out, inclusive);
    return schedule_end(schedule, form);
}

int coll_scan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
              struct comm *comm, const struct coll_form *form)
{
    return scan((struct buffer){(void *)sendbuf, count, datatype}, recvbuf, true, op, comm, form);
}

int coll_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                struct comm *comm, const struct coll_form *form)
{
    return scan((struct buffer){(void *)sendbuf, count, datatype}, recvbuf, false, op, comm, form);
}
