#include "core/coll/recursive_halving.h"

#include "core/coll/power_of_two.h"
#include "core/coll/scratch_memory.h"

struct halving_state {
    struct schedule *schedule;
    const struct team *team;
    struct pof2 pof2;
    const MPI_Count *bounds; /* by rank; NULL for equal parts */
    struct buffer work;      /* where the partial results go */
    struct buffer arrival;   /* scratch memory, allocated when it is first needed */
    bool has_arrival;
};

/* The part of a buffer for which these positions are responsible. */
static struct buffer part(const struct halving_state *halving, struct buffer buffer, int first, int count)
{
    const struct pof2 *pof2 = &halving->pof2;
    if (halving->bounds)
        return buffer_slice(buffer, halving->bounds[pof2_first_rank(pof2, first)],
                            halving->bounds[pof2_first_rank(pof2, first + count)]);
    MPI_Count each = buffer.count / pof2->size;
    return buffer_slice(buffer, first * each,
                        first + count == pof2->size ? buffer.count : (first + count) * each);
}

static int peer_of(const struct halving_state *halving, int position)
{
    return team_peer(halving->team, pof2_rank(&halving->pof2, position));
}

/* The peer has just written these bytes, so they lie in its core's cache. A direct copy fetches them from
 * there more slowly than both copies through shared memory take, as long as the peer has a core for its own.
 */
static void receive_part(struct halving_state *halving, int peer, struct buffer buffer)
{
    if (!halving->team->oversubscribed && schedule_shares_memory_with(halving->schedule, peer))
        schedule_receive_in_frames(halving->schedule, peer, buffer);
    else
        schedule_receive(halving->schedule, peer, buffer);
}

/* out = what arrives op own, in either order, and waits. */
static void receive_and_combine(struct halving_state *halving, int peer, struct buffer own, struct buffer out)
{
    struct schedule *schedule = halving->schedule;
    if (schedule_can_combine_on_arrival(schedule, out) && schedule_shares_memory_with(schedule, peer)) {
        schedule_receive_combine(schedule, peer, own.address, out);
        schedule_wait(schedule);
        return;
    }
    if (own.address != out.address) {
        receive_part(halving, peer, out);
        schedule_wait(schedule);
        schedule_combine(schedule, own.address, out.address, out);
        return;
    }
    if (!halving->has_arrival)
        halving->arrival = scratch_like(schedule, halving->work);
    halving->has_arrival = true;
    receive_part(halving, peer, buffer_at(out, halving->arrival.address));
    schedule_wait(schedule);
    schedule_combine(schedule, halving->arrival.address, own.address, out);
}

/* Leaves each position's part of the result in `work`. */
static void reduce_scatter_phase(struct halving_state *halving, struct buffer in)
{
    const struct team *team = halving->team;
    int position = halving->pof2.position;
    if (position == POF2_SITS_OUT) {
        schedule_send(halving->schedule, team_peer(team, team->rank + 1), in);
        schedule_wait(halving->schedule);
        return;
    }
    if (position < halving->pof2.pairs) {
        receive_and_combine(halving, team_peer(team, team->rank - 1), in, halving->work);
        in = halving->work;
    }
    for (int distance = halving->pof2.size / 2; distance; distance /= 2) {
        int kept = position & ~(distance - 1); /* the first position of the half that this member keeps */
        int partner = peer_of(halving, position ^ distance);
        schedule_send(halving->schedule, partner, part(halving, in, kept ^ distance, distance));
        receive_and_combine(halving, partner, part(halving, in, kept, distance),
                            part(halving, halving->work, kept, distance));
        in = halving->work;
    }
}

/* The halving backwards: towards the position `target`, which may be HALVING_ALL_RANKS. */
static void gather_phase(struct halving_state *halving, int target)
{
    int position = halving->pof2.position;
    for (int distance = 1; distance < halving->pof2.size; distance *= 2) {
        int held = position & ~(distance - 1);
        int partner = peer_of(halving, position ^ distance);
        bool to_all = target == HALVING_ALL_RANKS;
        /* The target is in the partner's half, which gets all that this member holds. */
        bool is_last_round = !to_all && ((position ^ target) & distance);
        if (to_all || is_last_round)
            schedule_send(halving->schedule, partner, part(halving, halving->work, held, distance));
        if (!is_last_round)
            receive_part(halving, partner, part(halving, halving->work, held ^ distance, distance));
        schedule_wait(halving->schedule);
        if (is_last_round)
            return;
    }
}

void halving_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out, int root)
{
    struct halving_state halving = {
        .schedule = schedule, .team = team, .pof2 = pof2_of(team), .work = buffer_at(in, out)};
    bool to_all = root == HALVING_ALL_RANKS;
    bool gets_result = to_all || root == team->rank;
    bool sits_out = halving.pof2.position == POF2_SITS_OUT;
    if (!gets_result && !sits_out)
        halving.work = scratch_like(schedule, in);
    reduce_scatter_phase(&halving, in);
    if (!sits_out) {
        gather_phase(&halving, to_all ? HALVING_ALL_RANKS : pof2_position(&halving.pof2, root));
        bool is_paired = halving.pof2.position < halving.pof2.pairs;
        if (is_paired && (to_all || root == team->rank - 1))
            schedule_send(schedule, team_peer(team, team->rank - 1), halving.work);
    } else if (gets_result) {
        schedule_receive(schedule, team_peer(team, team->rank + 1), halving.work);
    }
    schedule_wait(schedule);
}

void halving_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                            const MPI_Count *bounds)
{
    struct halving_state halving = {
        .schedule = schedule, .team = team, .pof2 = pof2_of(team), .bounds = bounds};
    int rank = team->rank;
    struct buffer mine = {out, bounds[rank + 1] - bounds[rank], in.datatype};
    if (halving.pof2.position != POF2_SITS_OUT)
        halving.work = scratch_like(schedule, in);
    reduce_scatter_phase(&halving, in);
    if (halving.pof2.position == POF2_SITS_OUT) {
        schedule_receive(schedule, team_peer(team, rank + 1), mine);
    } else {
        if (halving.pof2.position < halving.pof2.pairs)
            schedule_send(schedule, team_peer(team, rank - 1),
                          buffer_slice(halving.work, bounds[rank - 1], bounds[rank]));
        schedule_copy(schedule, buffer_slice(halving.work, bounds[rank], bounds[rank + 1]), mine);
    }
    schedule_wait(schedule);
}
