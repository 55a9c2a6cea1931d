/* Each round halves the part of the buffer for which a member answers, so all rounds together move and
 * combine it less than once. */
#include "core/coll/pof2.h"

struct halving {
    struct schedule *schedule;
    const struct team *team;
    struct pof2 fold;
    const MPI_Count *bounds; /* by rank; NULL for equal parts */
    struct buffer work, arrival;
    bool has_arrival;
};

/* The part of a buffer for which these positions answer. */
static struct buffer part(const struct halving *halving, struct buffer buffer, int first, int count)
{
    const struct pof2 *fold = &halving->fold;
    if (halving->bounds)
        return buffer_slice(buffer, halving->bounds[pof2_first_rank(fold, first)],
                            halving->bounds[pof2_first_rank(fold, first + count)]);
    MPI_Count each = buffer.count / fold->size;
    return buffer_slice(buffer, first * each,
                        first + count == fold->size ? buffer.count : (first + count) * each);
}

static int place_of(const struct halving *halving, int position)
{
    return team_place(halving->team, pof2_rank(&halving->fold, position));
}

/* out = what arrives op own, and waits. */
static void absorb(struct halving *halving, int place, struct buffer own, struct buffer out)
{
    struct schedule *schedule = halving->schedule;
    if (schedule_can_combine_on_arrival(schedule, out) && schedule_is_near(schedule, place)) {
        schedule_receive_combine(schedule, place, own.address, out);
        schedule_wait(schedule);
        return;
    }
    if (!halving->has_arrival)
        halving->arrival = schedule_buffer_like(schedule, halving->work);
    halving->has_arrival = true;
    schedule_receive(schedule, place, buffer_at(out, halving->arrival.address));
    schedule_wait(schedule);
    schedule_combine(schedule, halving->arrival.address, own.address, out);
}

/* Leaves each position's part of the result in `work`. */
static void halve(struct halving *halving, struct buffer in)
{
    const struct team *team = halving->team;
    int position = halving->fold.position;
    if (position < 0) {
        schedule_send(halving->schedule, team_place(team, team->rank + 1), in);
        schedule_wait(halving->schedule);
        return;
    }
    if (position < halving->fold.pairs) {
        absorb(halving, team_place(team, team->rank - 1), in, halving->work);
        in = halving->work;
    }
    for (int span = halving->fold.size / 2; span; span /= 2) {
        int kept = position & ~(span - 1), partner = place_of(halving, position ^ span);
        schedule_send(halving->schedule, partner, part(halving, in, kept ^ span, span));
        absorb(halving, partner, part(halving, in, kept, span), part(halving, halving->work, kept, span));
        in = halving->work;
    }
}

/* The halving backwards: to every position, or only towards `target`. */
static void collect(struct halving *halving, int target)
{
    int position = halving->fold.position;
    for (int span = 1; span < halving->fold.size; span *= 2) {
        int held = position & ~(span - 1), partner = place_of(halving, position ^ span);
        bool hands_over = target >= 0 && ((position ^ target) & span);
        if (target < 0 || hands_over)
            schedule_send(halving->schedule, partner, part(halving, halving->work, held, span));
        if (!hands_over)
            schedule_receive(halving->schedule, partner, part(halving, halving->work, held ^ span, span));
        schedule_wait(halving->schedule);
        if (hands_over)
            return;
    }
}

void halving_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out, int root)
{
    struct halving halving = {schedule, team, pof2_of(team), .work = buffer_at(in, out)};
    int position = halving.fold.position, pairs = halving.fold.pairs;
    bool gets_result = root < 0 || root == team->rank;
    if (!gets_result && position >= 0)
        halving.work = schedule_buffer_like(schedule, in);
    halve(&halving, in);
    if (position >= 0)
        collect(&halving, root < 0 ? -1 : root < 2 * pairs ? root / 2 : root - pairs);
    if (position < 0 && gets_result)
        schedule_receive(schedule, team_place(team, team->rank + 1), halving.work);
    else if (position >= 0 && position < pairs && (root < 0 || root == team->rank - 1))
        schedule_send(schedule, team_place(team, team->rank - 1), halving.work);
    schedule_wait(schedule);
}

void halving_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                            const MPI_Count *bounds)
{
    struct halving halving = {schedule, team, pof2_of(team), .bounds = bounds};
    int rank = team->rank;
    struct buffer mine = {out, bounds[rank + 1] - bounds[rank], in.datatype};
    if (halving.fold.position >= 0)
        halving.work = schedule_buffer_like(schedule, in);
    halve(&halving, in);
    if (halving.fold.position < 0) {
        schedule_receive(schedule, team_place(team, rank + 1), mine);
    } else {
        if (halving.fold.position < halving.fold.pairs)
            schedule_send(schedule, team_place(team, rank - 1),
                          buffer_slice(halving.work, bounds[rank - 1], bounds[rank]));
        schedule_copy(schedule, buffer_slice(halving.work, bounds[rank], bounds[rank + 1]), mine);
    }
    schedule_wait(schedule);
}
