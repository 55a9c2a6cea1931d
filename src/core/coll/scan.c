#include "core/coll/scan.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team.h"

/* The members that send in a round of recursive doubling, and those that receive. */
static bool sends_at(const struct team *team, int distance)
{
    return team->rank + distance < team->size;
}

static bool receives_at(const struct team *team, int distance)
{
    return team->rank >= distance;
}

/* After the round at a distance, `sum` covers twice that many ranks, up to this one. */
static ALWAYS_INLINE void scan_inclusive(struct schedule *schedule, const struct team *team, struct buffer in,
                                         void *out)
{
    struct buffer result = buffer_at(in, out);
    struct buffer arrival = receives_at(team, 1) ? scratch_like(schedule, in) : in;
    struct buffer sum = in;
    /* A short message is matched faster by a plain receive, which gains more than the copy costs. */
    bool is_long = buffer_bytes(in) > SCHEDULE_ARENA_BYTES;
    for (int distance = 1; distance < team->size; distance *= 2) {
        if (sends_at(team, distance))
            schedule_send(schedule, team_peer(team, team->rank + distance), sum);
        if (!receives_at(team, distance))
            continue;
        int peer = team_peer(team, team->rank - distance);
        bool is_result_being_sent = sends_at(team, distance) && sum.address == out;
        if (is_long && !is_result_being_sent && schedule_can_combine_on_arrival(schedule, in) &&
            schedule_shares_memory_with(schedule, peer)) {
            schedule_receive_combine(schedule, peer, sum.address, result);
            schedule_wait(schedule);
        } else {
            schedule_receive(schedule, peer, arrival);
            schedule_wait(schedule);
            schedule_combine(schedule, arrival.address, sum.address, result);
        }
        sum = result;
    }
    schedule_copy(schedule, sum, result);
    schedule_wait(schedule);
}

/* The same, but the result lacks this rank, and `sum` is kept up only while it is still to be sent. */
static ALWAYS_INLINE void scan_exclusive(struct schedule *schedule, const struct team *team, struct buffer in,
                                         void *out)
{
    struct buffer result = buffer_at(in, out);
    struct buffer scratch = receives_at(team, 1) ? scratch_like(schedule, in) : in;
    struct buffer later_sum = receives_at(team, 1) && sends_at(team, 2) ? scratch_like(schedule, in) : in;
    struct buffer sum = in;
    for (int distance = 1; distance < team->size; distance *= 2) {
        if (sends_at(team, distance))
            schedule_send(schedule, team_peer(team, team->rank + distance), sum);
        if (!receives_at(team, distance))
            continue;
        struct buffer arrival = distance == 1 && in.address != out ? result : scratch;
        schedule_receive(schedule, team_peer(team, team->rank - distance), arrival);
        schedule_wait(schedule);
        if (sends_at(team, 2 * distance)) {
            schedule_combine(schedule, arrival.address, sum.address, later_sum);
            sum = later_sum;
        }
        if (distance == 1)
            schedule_copy(schedule, arrival, result);
        else
            schedule_combine(schedule, arrival.address, result.address, result);
    }
    schedule_wait(schedule);
}

/* Each member gets the result of the ranks before it from its neighbor, and passes its own on. That is the
 * least work, and no member waits for a later one. */
static ALWAYS_INLINE void scan_chain(struct schedule *schedule, const struct team *team, struct buffer in,
                                     void *out, bool inclusive)
{
    struct buffer result = buffer_at(in, out);
    struct buffer sum = in;
    struct buffer arrival = result;
    if (receives_at(team, 1)) {
        if (inclusive || in.address == out)
            arrival = scratch_like(schedule, in);
        schedule_receive(schedule, team_peer(team, team->rank - 1), arrival);
        schedule_wait(schedule);
    }
    if (receives_at(team, 1) && (inclusive || sends_at(team, 1))) {
        sum = inclusive ? result : scratch_like(schedule, in);
        schedule_combine(schedule, arrival.address, in.address, sum);
    }
    if (sends_at(team, 1))
        schedule_send(schedule, team_peer(team, team->rank + 1), sum);
    schedule_copy(schedule, inclusive ? sum : arrival, result);
    schedule_wait(schedule);
}

static ALWAYS_INLINE void issue_scan(struct schedule *schedule, const struct team *team, struct buffer in,
                                     void *out, bool inclusive)
{
    if (team->oversubscribed && team->size > 2)
        scan_chain(schedule, team, in, out, inclusive);
    else if (inclusive)
        scan_inclusive(schedule, team, in, out);
    else
        scan_exclusive(schedule, team, in, out);
}

void algorithm_scan(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    bool inclusive)
{
    issue_scan(schedule, team, in, out, inclusive);
}

static ALWAYS_INLINE int scan(struct buffer in, void *out, bool inclusive, struct op *op, struct comm *comm,
                              const struct coll_form *form)
{
    bool has_result = inclusive || comm->rank > 0;
    /* Rank 0 of MPI_Exscan needs no output buffer, but must not pass its input as one. */
    bool checks_out = has_result || out == in.address;
    int error = comm_check_intra(comm);
    if (!error)
        error = reduction_check_arguments(&in, (struct buffer){out, checks_out ? in.count : 0, in.datatype},
                                          op, comm);
    if (error)
        return error;
    struct schedule storage;
    struct schedule *schedule = coll_begin_reduction(&storage, comm, op, form);
    struct team team = team_whole(schedule);
    if (buffer_bytes(in))
        issue_scan(schedule, &team, in, out, inclusive);
    return coll_end(schedule, form);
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
