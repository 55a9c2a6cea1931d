/* The states through which a rank goes, as mpiexec sees it. */
#pragma once

#include "launcher/policy/job.h"

enum rank_event {
    RANK_ON_INIT, /* of MPI, or of a session after all others were finalized */
    RANK_ON_FINALIZE,
    RANK_ON_BARRIER_PASSED,
    RANK_ON_EXIT_BEFORE_INIT,
    RANK_ON_EXIT,
    RANK_EVENT_COUNT,
};

void rank_state_advance(struct rank *rank, enum rank_event event);

static inline bool rank_is_gone(const struct rank *rank)
{
    return rank->state == RANK_EXITED_BEFORE_INIT || rank->state == RANK_GONE;
}

/* Whether an exit now would be no failure. */
static inline bool rank_has_finalized(const struct rank *rank)
{
    return rank->state == RANK_FINALIZING || rank->state == RANK_FINALIZED;
}

static inline bool rank_is_leaving(const struct rank *rank)
{
    return rank->leaving_cause != TERMINATION_NONE;
}
