#include "core/coll/allreduce.h"

#include "core/coll/argument_checks.h"
#include "core/coll/bcast.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/partial_result.h"
#include "core/coll/power_of_two.h"
#include "core/coll/recursive_halving.h"
#include "core/coll/reduce.h"
#include "core/coll/slot_reduction.h"
#include "core/coll/team.h"
#include "core/coll/team_hierarchy.h"
#include "core/op/op.h"

static ALWAYS_INLINE void allreduce_recursive_doubling(struct schedule *schedule, const struct team *team,
                                                       struct buffer in, void *out)
{
    struct pof2 pof2 = pof2_of(team);
    struct partial_result partial = {.value = in};
    if (pof2.position == POF2_SITS_OUT) {
        schedule_send(schedule, team_peer(team, team->rank + 1), in);
        schedule_wait(schedule);
        schedule_receive(schedule, team_peer(team, team->rank + 1), buffer_at(in, out));
        schedule_wait(schedule);
        return;
    }
    if (pof2.position < pof2.pairs)
        partial_receive_and_combine(schedule, &partial, team_peer(team, team->rank - 1), true, &out);
    for (int distance = 1; distance < pof2.size; distance *= 2) {
        int partner = team_peer(team, pof2_rank(&pof2, pof2.position ^ distance));
        schedule_send(schedule, partner, partial.value);
        partial_receive_and_combine(schedule, &partial, partner, (pof2.position & distance) != 0, &out);
    }
    schedule_copy(schedule, partial.value, buffer_at(in, out));
    if (pof2.position < pof2.pairs) {
        schedule_send(schedule, team_peer(team, team->rank - 1), partial.value);
        schedule_wait(schedule);
    }
}

static ALWAYS_INLINE void issue_allreduce(struct schedule *schedule, const struct team *team,
                                          struct buffer in, void *out)
{
    bool by_host = team->hierarchy && schedule->op->commutative;
    bool is_large = !by_host && team->size > 1 && halving_pays(schedule, team, in);
    if (is_large && team->tree && team->tree->is_flat) {
        slot_reduce_in_parts(schedule, team->tree, in, out, SLOT_ALL_RANKS);
    } else if (is_large) {
        halving_reduce(schedule, team, in, out, HALVING_ALL_RANKS);
    } else if (slot_tree_pays(schedule, team, in)) {
        slot_allreduce(schedule, team->tree, BUFFER_REFERENCE(in), out);
    } else if (by_host || team_prefers_one_root(team)) {
        const struct team *host = by_host ? &team->hierarchy->host : team;
        algorithm_reduce(schedule, host, in, out, 0);
        if (by_host && host->rank == 0)
            algorithm_allreduce(schedule, &team->hierarchy->leaders, buffer_at(in, out), out);
        algorithm_bcast(schedule, host, buffer_at(in, out), 0);
    } else {
        allreduce_recursive_doubling(schedule, team, in, out);
    }
}

void algorithm_allreduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out)
{
    issue_allreduce(schedule, team, in, out);
}

int coll_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                   struct op *op, struct comm *comm, const struct coll_form *form)
{
    struct buffer in = {(void *)sendbuf, count, datatype};
    struct buffer out = {recvbuf, count, datatype};
    int error = reduction_check_arguments(&in, out, op, comm);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin_reduction(&storage, comm, op, form);
    struct team local = team_local(schedule);
    if (buffer_bytes(in) && !comm->inter) {
        issue_allreduce(schedule, &local, in, recvbuf);
    } else if (buffer_bytes(in)) {
        reduce_swap_between_groups(schedule, in, out);
        algorithm_bcast(schedule, &local, out, 0);
    }
    return coll_end(schedule, form);
}
