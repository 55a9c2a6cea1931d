/* The start and the end of a collective, in each of its forms. */
#include "base/clock.h"
#include "core/coll/coll.h"
#include "core/coll/schedule_request.h"
#include "core/coll/team.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"

#include <utlist.h>

const struct coll_form coll_blocking = {.mode = COLL_BLOCKING};

/* A member that gets an error may turn to recovery while another goes on to the next collective and waits for
 * it. So a failure ends all collectives of its communicators, but only after those that the failed process
 * had done its part of have had time to finish. */
#define FAILURE_RESPITE (200 * MILLISECOND)

static void end_broken_collectives(UNUSED struct timer *timer)
{
    struct comm *comm;
    DL_FOREACH (comm_all, comm)
        if (!comm->collective->error && comm_failed_member(comm, 0))
            transfer_fail_context(library_engine, comm->collective->id, MPIX_ERR_PROC_FAILED);
}

static void start_respite(void)
{
    static struct timer respite = {.expire = end_broken_collectives};
    if (!respite.is_running)
        progress_start_timer(library_progress, &respite, FAILURE_RESPITE);
}

static void hear_of_end(UNUSED struct process_watcher *watcher, struct process *process)
{
    if (process_state(process) == PROCESS_FAILED)
        start_respite();
}

void coll_watch_processes(void)
{
    static struct process_watcher watcher = {.ended = hear_of_end};
    process_watch(library_engine, &watcher);
}

int coll_local_offset(const struct comm *comm)
{
    struct process_id ours = comm->group->members[0]->contact.id,
                      theirs = comm->peers->members[0]->contact.id;
    bool theirs_first = theirs.world != ours.world ? theirs.world < ours.world : theirs.rank < ours.rank;
    return theirs_first ? comm->peers->size : 0;
}

int coll_remote_offset(const struct comm *comm)
{
    return comm->inter && coll_local_offset(comm) == 0 ? comm->size : 0;
}

static struct places places_of(const struct comm *comm, bool both_groups)
{
    const struct group *local = comm->group, *remote = comm->peers;
    if (!both_groups)
        return (struct places){local->members, NULL, local->size, local->size, comm->rank};
    int offset = coll_local_offset(comm);
    const struct group *first = offset ? remote : local, *second = offset ? local : remote;
    return (struct places){first->members, second->members, first->size, local->size + remote->size,
                           offset + comm->rank};
}

struct schedule *schedule_begin(struct schedule *room, struct comm *comm, enum coll_scope span,
                                const struct coll_form *form)
{
    struct coll_state *state = coll_state_of(comm);
    bool both_groups = comm->inter && span == COLL_BOTH_GROUPS, persistent = form->mode == COLL_PERSISTENT;
    struct schedule *schedule = form->mode == COLL_BLOCKING ? room : schedule_request_allocate();
    memset(schedule, 0, offsetof(struct schedule, arena));
    schedule->comm = comm;
    schedule->places = places_of(comm, both_groups);
    schedule->recording = form->mode != COLL_BLOCKING;
    /* A persistent collective keeps its tag for long, so those have a series of their own. */
    unsigned series = 2u * persistent + both_groups;
    schedule->tag = (int)((state->issued[series]++ * 4 + series) & INT_MAX);
    progress_check_events(library_progress);
    if (unlikely(state->ends_seen != library_engine->ended_count)) {
        if (comm_failed_member(comm, state->ends_seen))
            start_respite();
        state->ends_seen = library_engine->ended_count;
    }
    schedule->error = schedule->recording ? MPI_SUCCESS : comm->collective->error;
    return schedule;
}

int schedule_end(struct schedule *schedule, const struct coll_form *form)
{
    if (schedule->recording)
        return schedule_request_finish(schedule, form);
    if (schedule->hops)
        schedule_wait(schedule);
    if (schedule->scratch)
        schedule_free_scratch(schedule);
    return likely(!schedule->error) ? MPI_SUCCESS : schedule_explain(schedule);
}
