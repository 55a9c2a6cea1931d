#include "core/coll/scan.h"

#include "core/coll/argument_checks.h"
#include "core/coll/begin_end.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team.h"

/* After the round at a distance, `sum` covers twice that many ranks, up to this one. */
void algorithm_scan(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    bool inclusive)
{
    struct buffer result = buffer_at(in, out);
    struct buffer arrival = scratch_like(schedule, in);
    struct buffer sum = inclusive ? result : scratch_like(schedule, in);
    schedule_copy(schedule, in, sum);
    for (int distance = 1; distance < team->size; distance *= 2) {
        if (team->rank + distance < team->size)
            schedule_send(schedule, team_peer(team, team->rank + distance), sum);
        if (team->rank >= distance)
            schedule_receive(schedule, team_peer(team, team->rank - distance), arrival);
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

static int scan(struct buffer in, void *out, bool inclusive, struct op *op, struct comm *comm,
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
        algorithm_scan(schedule, &team, in, out, inclusive);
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
