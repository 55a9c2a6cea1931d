/* Reductions. The order of operands depends on the team and the size alone, never on who arrives first, and
 * all members that compute a value compute it alike. So every rank and every run gets the same bits. */
#include "core/coll/pof2.h"
#include "core/op/op.h"

enum { HALVING_BYTES = 32 * 1024 };

static bool is_large(const struct schedule *schedule, const struct team *team, struct buffer in)
{
    return buffer_bytes(in) >= HALVING_BYTES && in.count >= team->size && schedule->op->commutative;
}

/* A partial result, which starts as the user's input and moves between two scratch buffers. */
struct partial {
    struct buffer value;
    void *scratch[2];
    int allocated;
};

static struct buffer partial_vacancy(struct schedule *schedule, struct partial *partial)
{
    int slot = partial->allocated && partial->scratch[0] == partial->value.address;
    if (slot == partial->allocated)
        partial->scratch[partial->allocated++] = schedule_buffer_like(schedule, partial->value).address;
    return buffer_at(partial->value, partial->scratch[slot]);
}

/* Combines it with what a peer sends, which comes from lower ranks or from higher ones. The result goes to
 * `final` if there is one and it can. */
static void partial_absorb(struct schedule *schedule, struct partial *partial, int place, bool from_lower,
                           void *const *final)
{
    struct buffer arrival = partial_vacancy(schedule, partial), own = partial->value;
    schedule_receive(schedule, place, arrival);
    schedule_wait(schedule);
    bool predefined = schedule->op->code != OP_USER;
    struct buffer out = final && predefined ? buffer_at(own, *final) : arrival;
    if (!from_lower) {
        schedule_combine(schedule, own.address, arrival.address, out);
    } else {
        if (!predefined) {
            partial->value = arrival;
            out = partial_vacancy(schedule, partial);
        }
        schedule_combine(schedule, arrival.address, own.address, out);
    }
    partial->value = out;
}

static void reduce_tree(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                        int root)
{
    int top = schedule->op->commutative ? root : 0, size = team->size;
    int position = (team->rank - top + size) % size, span = 1;
    struct partial partial = {.value = in};
    bool flat = team->oversubscribed;
    for (; span < size && (flat ? !position : !(position & span)); span += flat ? 1 : span)
        if (position + span < size)
            partial_absorb(schedule, &partial, team_place(team, (position + span + top) % size), false,
                           team->rank == root && top == root ? &out : NULL);
    if (position)
        schedule_send(schedule, team_place(team, flat ? top : (position - span + top) % size), partial.value);
    else if (top != root)
        schedule_send(schedule, team_place(team, root), partial.value);
    else
        schedule_copy(schedule, partial.value, buffer_at(in, out));
    schedule_wait(schedule);
    if (team->rank == root && top != root) {
        schedule_receive(schedule, team_place(team, top), buffer_at(in, out));
        schedule_wait(schedule);
    }
}

static void reduce_by_host(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                           int root)
{
    const struct hierarchy *hierarchy = team->hierarchy;
    int root_host = hierarchy->host_of[root], root_leader = team_place(&hierarchy->leaders, root_host);
    struct buffer sum = buffer_at(in, out);
    if (hierarchy->host.rank == 0 && team->rank != root)
        sum = schedule_buffer_like(schedule, in);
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
    if (team->hierarchy && schedule->op->commutative) {
        reduce_by_host(schedule, team, in, out, root);
    } else if (!is_large(schedule, team, in) || team->size == 1) {
        reduce_tree(schedule, team, in, out, root);
    } else if ((team->size == 2 || team->oversubscribed) && schedule_can_combine_on_arrival(schedule, in)) {
        if (team->rank != root)
            schedule_send(schedule, team_place(team, root), in);
        for (int i = 1; team->rank == root && i < team->size; i++) {
            schedule_receive_combine(schedule, team_place(team, (root + i) % team->size),
                                     i == 1 ? in.address : out, buffer_at(in, out));
            schedule_wait(schedule);
        }
        schedule_wait(schedule);
    } else {
        halving_reduce(schedule, team, in, out, root);
    }
}

static void allreduce_doubling(struct schedule *schedule, const struct team *team, struct buffer in,
                               void *out)
{
    struct pof2 fold = pof2_of(team);
    struct partial partial = {.value = in};
    if (fold.position < 0) {
        schedule_send(schedule, team_place(team, team->rank + 1), in);
        schedule_wait(schedule);
        schedule_receive(schedule, team_place(team, team->rank + 1), buffer_at(in, out));
        schedule_wait(schedule);
        return;
    }
    if (fold.position < fold.pairs)
        partial_absorb(schedule, &partial, team_place(team, team->rank - 1), true, &out);
    for (int span = 1; span < fold.size; span *= 2) {
        int partner = team_place(team, pof2_rank(&fold, fold.position ^ span));
        schedule_send(schedule, partner, partial.value);
        partial_absorb(schedule, &partial, partner, fold.position & span, &out);
    }
    schedule_copy(schedule, partial.value, buffer_at(in, out));
    if (fold.position < fold.pairs) {
        schedule_send(schedule, team_place(team, team->rank - 1), partial.value);
        schedule_wait(schedule);
    }
}

void algorithm_allreduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out)
{
    bool by_host = team->hierarchy && schedule->op->commutative;
    if (!by_host && team->size > 1 && is_large(schedule, team, in)) {
        halving_reduce(schedule, team, in, out, -1);
    } else if (by_host || (team->oversubscribed && team->size > 2)) {
        const struct team *host = by_host ? &team->hierarchy->host : team;
        algorithm_reduce(schedule, host, in, out, 0);
        if (by_host && host->rank == 0)
            algorithm_allreduce(schedule, &team->hierarchy->leaders, buffer_at(in, out), out);
        algorithm_bcast(schedule, host, buffer_at(in, out), 0);
    } else {
        allreduce_doubling(schedule, team, in, out);
    }
}

void algorithm_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                              const MPI_Count *bounds)
{
    if (schedule->op->commutative && team->size > 1) {
        halving_reduce_scatter(schedule, team, in, out, bounds);
        return;
    }
    struct buffer whole = team->rank == 0 ? schedule_buffer_like(schedule, in) : in;
    struct buffer mine = {out, bounds[team->rank + 1] - bounds[team->rank], in.datatype};
    algorithm_reduce(schedule, team, in, whole.address, 0);
    for (int rank = 1; team->rank == 0 && rank < team->size; rank++)
        schedule_send(schedule, team_place(team, rank), buffer_slice(whole, bounds[rank], bounds[rank + 1]));
    if (team->rank == 0)
        schedule_copy(schedule, buffer_slice(whole, 0, bounds[1]), mine);
    else
        schedule_receive(schedule, team_place(team, 0), mine);
    schedule_wait(schedule);
}

/* After the round at a distance, `sum` covers twice that many ranks, up to this one. */
void algorithm_scan(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    bool inclusive)
{
    struct buffer result = buffer_at(in, out), arrival = schedule_buffer_like(schedule, in);
    struct buffer sum = inclusive ? result : schedule_buffer_like(schedule, in);
    schedule_copy(schedule, in, sum);
    for (int distance = 1; distance < team->size; distance *= 2) {
        if (team->rank + distance < team->size)
            schedule_send(schedule, team_place(team, team->rank + distance), sum);
        if (team->rank >= distance)
            schedule_receive(schedule, team_place(team, team->rank - distance), arrival);
        schedule_wait(schedule);
        if (team->rank < distance)
            continue;
        if (!inclusive && distance == 1)
            schedule_copy(schedule, arrival, result);
        else if (!inclusive)
            schedule_combine(schedule, arrival.address, result.address, result);
        schedule_combine(schedule, arrival.address, sum.address, sum);
    }
}
