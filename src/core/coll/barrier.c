#include "core/coll/barrier.h"

#include "core/coll/bcast.h"
#include "core/coll/begin_end.h"
#include "core/coll/coll_state.h"
#include "core/coll/slot_movement.h"
#include "core/coll/team.h"
#include "core/coll/team_hierarchy.h"

static void fan_in_to_rank_0(struct schedule *schedule, const struct team *team)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    if (team->tree) {
        slot_fan_in(schedule, team->tree);
        return;
    }
    if (team->rank)
        schedule_send(schedule, team_peer(team, 0), nothing);
    for (int rank = 1; team->rank == 0 && rank < team->size; rank++)
        schedule_receive(schedule, team_peer(team, rank), nothing);
    schedule_wait(schedule);
}

void algorithm_barrier(struct schedule *schedule, const struct team *team)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    if (team->tree) {
        slot_barrier(schedule, team->tree);
        return;
    }
    if (team->hierarchy || team_prefers_one_root(team)) {
        const struct team *host = team->hierarchy ? &team->hierarchy->host : team;
        fan_in_to_rank_0(schedule, host);
        if (team->hierarchy && host->rank == 0)
            algorithm_barrier(schedule, &team->hierarchy->leaders);
        algorithm_bcast(schedule, host, nothing, 0);
        return;
    }
    /* The dissemination barrier. */
    for (int distance = 1; distance < team->size; distance *= 2) {
        schedule_send(schedule, team_peer(team, team_rank_at(team, distance)), nothing);
        schedule_receive(schedule, team_peer(team, team_rank_at(team, -distance)), nothing);
        schedule_wait(schedule);
    }
}

int coll_scope_barrier(struct comm *comm, enum coll_scope scope, const struct coll_form *form)
{
    struct schedule storage;
    struct schedule *schedule = coll_begin(&storage, comm, scope, form);
    struct team team = team_whole(schedule);
    algorithm_barrier(schedule, &team);
    return coll_end(schedule, form);
}

int coll_barrier(struct comm *comm, const struct coll_form *form)
{
    return coll_scope_barrier(comm, COLL_BOTH_GROUPS, form);
}
