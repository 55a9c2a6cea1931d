/* Evens out the ranks that wait on each processor of an oversubscribed host.
 *
 * Ranks that only exchange messages take turns, so a step lasts as long as a round of the processor that has
 * the most. Linux leaves them where they are, even seven on one processor and one on another. A yield lasts
 * one round, so now and then a thread tries another of its processors, and stays if its yields are shorter
 * there. Its affinity mask is as before afterwards. Each thread has its own state, which starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BALANCE_YIELDS = 16 }; /* are timed on each processor */

struct processor_balance {
    int64_t next_trial;
    int failed_trials; /* in a row */
    int yields;        /* that were timed here */
    int64_t yield_time, last_yield_end;
    bool is_on_trial;
    int64_t trial_began, yield_time_before;
    int processor_before;
};

enum balance_step { BALANCE_STAY, BALANCE_TRY_ANOTHER, BALANCE_GO_BACK };

/* Only decides. */
enum balance_step processor_balance_judge(struct processor_balance *balance, int64_t began, int64_t ended);
/* Moves the calling thread. */
void processor_balance_move(struct processor_balance *balance, enum balance_step step, int64_t now);

/* Decides and moves, after a yield of the calling thread. Trials are made only while the host runs its ranks
 * and nothing else. */
void processor_balance_after_yield(uint32_t ranks_of_host, int64_t began, int64_t ended);
