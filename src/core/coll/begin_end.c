#include "core/coll/begin_end.h"

#include "core/coll/coll_state.h"
#include "core/coll/failure_timeout.h"
#include "core/coll/schedule_request.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/team.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"

/* Members call collectives in the same order, so a count gives all the same tag. One group of an
 * intercommunicator may run collectives that the other does not, and a persistent collective keeps its tag
 * for long, so each of those has a series of its own. */
static uint64_t next_serial(struct coll_state *state, enum coll_mode mode, bool both_groups)
{
    unsigned series = both_groups ? TAG_SERIES_BOTH_GROUPS : 0;
    if (mode == COLL_PERSISTENT)
        series |= TAG_SERIES_PERSISTENT;
    return state->issued[series]++ * TAG_SERIES_COUNT + series;
}

/* A memset of this size becomes a string instruction, which takes longer to start than these stores take. */
static void clear(struct schedule *schedule)
{
    schedule->op = NULL;
    schedule->publications = 0;
    schedule->earlier_starts = 0;
    schedule->tree = NULL;
    schedule->only_yields = false;
    schedule->abandoned = false;
    schedule->error = MPI_SUCCESS;
    schedule->missing_bytes = 0;
    schedule->failed_peer = NULL;
    schedule->transfers = NULL;
    schedule->pending = 0;
    schedule->pending_receives = 0;
    schedule->waits_for_sends = false;
    schedule->on_transfers_complete = NULL;
    schedule->steps = NULL;
    schedule->step_count = 0;
    schedule->scratch = NULL;
    schedule->arena_used = 0;
}

struct schedule *coll_begin(struct schedule *storage, struct comm *comm, enum coll_scope scope,
                            const struct coll_form *form)
{
    struct coll_state *state = coll_state_of(comm);
    bool both_groups = comm->inter && scope == COLL_BOTH_GROUPS;
    struct schedule *schedule = form->mode == COLL_BLOCKING ? storage : schedule_request_allocate();
    clear(schedule);
    schedule->comm = comm;
    participants_set(&schedule->participants, comm, both_groups);
    schedule->recording = form->mode != COLL_BLOCKING;
    schedule->thresholds = state->thresholds;
    schedule->serial = next_serial(state, form->mode, both_groups);
    schedule->tag = (int)(schedule->serial & INT_MAX);
    progress_check_events(library_progress);
    if (unlikely(state->terminations_seen != library_engine->terminated_count)) {
        if (comm_failed_member(comm, state->terminations_seen))
            coll_start_failure_timeout();
        state->terminations_seen = library_engine->terminated_count;
    }
    schedule->error = schedule->recording ? MPI_SUCCESS : comm->collective->error;
    return schedule;
}

int coll_end(struct schedule *schedule, const struct coll_form *form)
{
    if (schedule->recording)
        return schedule_request_finish(schedule, form);
    if (schedule->transfers)
        schedule_wait(schedule);
    if (schedule->scratch)
        scratch_free_all(schedule);
    return likely(!schedule->error) ? MPI_SUCCESS : schedule_explain(schedule);
}
