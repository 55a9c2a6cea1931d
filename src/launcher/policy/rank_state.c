#include "launcher/policy/rank_state.h"

#include <assert.h>

/* A gap in the table reads as RANK_STARTED, to which no event leads. It marks an event that the caller must
 * not raise in that state. What a rank itself can send has an entry in every live state. */
static const enum rank_state transitions[RANK_STATE_COUNT][RANK_EVENT_COUNT] = {
    [RANK_STARTED] = {[RANK_ON_INIT] = RANK_INITIALIZED,
                      [RANK_ON_FINALIZE] = RANK_FINALIZING,
                      [RANK_ON_BARRIER_PASSED] = RANK_FINALIZED,
                      [RANK_ON_EXIT_BEFORE_INIT] = RANK_EXITED_BEFORE_INIT,
                      [RANK_ON_EXIT] = RANK_GONE},
    [RANK_INITIALIZED] = {[RANK_ON_INIT] = RANK_INITIALIZED,
                          [RANK_ON_FINALIZE] = RANK_FINALIZING,
                          [RANK_ON_BARRIER_PASSED] = RANK_FINALIZED,
                          [RANK_ON_EXIT] = RANK_GONE},
    [RANK_FINALIZING] = {[RANK_ON_INIT] = RANK_INITIALIZED,
                         [RANK_ON_FINALIZE] = RANK_FINALIZING,
                         [RANK_ON_BARRIER_PASSED] = RANK_FINALIZED,
                         [RANK_ON_EXIT] = RANK_GONE},
    [RANK_FINALIZED] = {[RANK_ON_INIT] = RANK_INITIALIZED,
                        [RANK_ON_FINALIZE] = RANK_FINALIZING,
                        [RANK_ON_BARRIER_PASSED] = RANK_FINALIZED,
                        [RANK_ON_EXIT] = RANK_GONE},
};

void rank_state_advance(struct rank *rank, enum rank_event event)
{
    enum rank_state next = transitions[rank->state][event];
    assert(next != RANK_STARTED);
    rank->state = next;
}
