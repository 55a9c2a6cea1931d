#include "core/coll/reduce.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/partial_result.h"
#include "core/coll/recursive_halving.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/slot_reduction.h"
#include "core/coll/team.h"
#include "core/coll/team_hierarchy.h"
#include "core/op/op.h"

/* A binomial tree; on an oversubscribed host, one in which all are children of the top. An operation that
 * does not commute needs its operands in the order of the ranks, so rank 0 is the top, and sends the result
 * on to the root. */
static void reduce_tree(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                        int root)
{
    int size = team->size;
    int top = schedule->op->commutative ? root : 0;
    int position = (team->rank - top + size) % size;
    void *const *final = team->rank == root && top == root ? &out : NULL;
    struct partial_result partial = {.value = in};
    int parent = top;
    if (!team->oversubscribed) {
        int distance = 1;
        for (; distance < size && !(position & distance); distance *= 2)
            if (position + distance < size)
                partial_receive_and_combine(schedule, &partial, team_peer(team, team_rank_at(team, distance)),
                                            false, final);
        if (position)
            parent = team_rank_at(team, -distance);
    } else if (position == 0) {
        for (int distance = 1; distance < size; distance++)
            partial_receive_and_combine(schedule, &partial, team_peer(team, team_rank_at(team, distance)),
                                        false, final);
    }
    if (position)
        schedule_send(schedule, team_peer(team, parent), partial.value);
    else if (top != root)
        schedule_send(schedule, team_peer(team, root), partial.value);
    else
        schedule_copy(schedule, partial.value, buffer_at(in, out));
    schedule_wait(schedule);
    if (team->rank == root && top != root) {
        schedule_receive(schedule, team_peer(team, top), buffer_at(in, out));
        schedule_wait(schedule);
    }
}

/* The root combines each member's buffer as it arrives, with no copy. */
static void reduce_linear(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                          int root)
{
    if (team->rank != root)
        schedule_send(schedule, team_peer(team, root), in);
    for (int i = 1; team->rank == root && i < team->size; i++) {
        const void *so_far = i == 1 ? in.address : out;
        schedule_receive_combine(schedule, team_peer(team, team_rank_at(team, i)), so_far,
                                 buffer_at(in, out));
        schedule_wait(schedule);
    }
    schedule_wait(schedule);
}

static void reduce_by_host(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                           int root)
{
    const struct team_hierarchy *hierarchy = team->hierarchy;
    int root_host = team_hierarchy_host_of(hierarchy, root);
    int root_leader = team_peer(&hierarchy->leaders, root_host);
    struct buffer sum = buffer_at(in, out);
    if (hierarchy->host.rank == 0 && team->rank != root)
        sum = scratch_like(schedule, in);
    algorithm_reduce(schedule, &hierarchy->host, in, sum.address, 0);
    if (hierarchy->host.rank == 0)
        algorithm_reduce(schedule, &hierarchy->leaders, sum, sum.address, root_host);
    if (root_leader != root && team->rank == root_leader)
        schedule_send(schedule, root, sum);
    else if (root_leader != root && team->rank == root)
        schedule_receive(schedule, root_leader, sum);
    schedule_wait(schedule);
}

void algorithm_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                      int root)
{
    bool is_large = team->size > 1 && halving_pays(schedule, team, in);
    if (team->hierarchy && schedule->op->commutative) {
        reduce_by_host(schedule, team, in, out, root);
    } else if (!is_large && slot_tree_pays(schedule, team, in)) {
        slot_reduce(schedule, team->tree, in, out, root);
    } else if (!is_large) {
        reduce_tree(schedule, team, in, out, root);
    } else if (team->tree && team->tree->is_flat && !team->oversubscribed) {
        slot_reduce_in_parts(schedule, team->tree, in, out, root);
    } else if ((team->size == 2 || team->oversubscribed) && schedule_can_combine_on_arrival(schedule, in)) {
        reduce_linear(schedule, team, in, out, root);
    } else {
        halving_reduce(schedule, team, in, out, root);
    }
}

/* Reduces within the local group, whose rank 0 starts to send the result to a remote rank. */
static void reduce_for_remote(struct schedule *schedule, struct buffer in, int remote_rank)
{
    struct team local = team_local(schedule);
    struct buffer sum = local.rank == 0 ? scratch_like(schedule, in) : in;
    algorithm_reduce(schedule, &local, in, sum.address, 0);
    if (local.rank == 0)
        schedule_send(schedule, coll_remote_offset(schedule->comm) + remote_rank, sum);
}

void reduce_swap_between_groups(struct schedule *schedule, struct buffer in, struct buffer out)
{
    reduce_for_remote(schedule, in, 0);
    if (schedule->comm->rank == 0)
        schedule_receive(schedule, coll_remote_offset(schedule->comm), out);
    schedule_wait(schedule);
}

static int check_reduce(struct buffer *in, void *out, const struct op *op, int root, const struct comm *comm)
{
    int error = arguments_check_root(root, comm);
    if (error || root == MPI_PROC_NULL)
        return error;
    if (!comm->inter && root == comm->rank)
        return reduction_check_arguments(in, buffer_at(*in, out), op, comm);
    if (root == MPI_ROOT)
        in->address = out;
    error = reduction_check_op(op, *in);
    return error ? error : arguments_check_buffer(root == MPI_ROOT ? "recv" : "send", in);
}

int coll_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                int root, struct comm *comm, const struct coll_form *form)
{
    struct buffer in = {(void *)sendbuf, count, datatype};
    int error = check_reduce(&in, recvbuf, op, root, comm);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin_reduction(&storage, comm, op, form);
    struct team local = team_local(schedule);
    if (root == MPI_PROC_NULL || !buffer_bytes(in))
        return coll_end(schedule, form);
    if (root == MPI_ROOT)
        schedule_receive(schedule, coll_remote_offset(comm), in);
    else if (comm->inter)
        reduce_for_remote(schedule, in, root);
    else
        algorithm_reduce(schedule, &local, in, recvbuf, root);
    return coll_end(schedule, form);
}
