/* Evens out the ranks that wait on each processor of an oversubscribed host.
 *
 * Ranks that only exchange messages take turns, so a step lasts as long as a round of the processor that has
 * the most. Linux leaves them where they are, even seven on one processor and one on another. So each rank is
 * assigned a processor, and each processor an equal share of the ranks. A thread that waits elsewhere tries
 * its assigned one, and stays unless its yields, which last one round, are much longer there. Its affinity
 * mask is as before afterwards. Each thread has its own state, which starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BALANCE_YIELDS = 16 }; /* are timed on each processor */
enum { BALANCE_NO_PROCESSOR = -1 };

struct processor_balance {
    int64_t next_trial;
    int failed_trials; /* in a row */
    int yields;        /* that were timed here */
    int64_t yield_time, last_yield_end;
    bool is_on_trial;
    int64_t trial_began, yield_time_before;
};

enum balance_step { BALANCE_STAY, BALANCE_TRY_ASSIGNED, BALANCE_GO_BACK };

/* Only decides. */
enum balance_step processor_balance_judge(struct processor_balance *balance, bool is_on_assigned,
                                          int64_t began, int64_t ended);
/* Moves the calling thread, if its mask allows the processor. */
void processor_balance_move(int processor);

/* One of the processors of this thread's mask, which all ranks of the host must share, or
 * BALANCE_NO_PROCESSOR. */
int processor_balance_assign(uint32_t rank_on_host, uint32_t ranks_of_host);
/* Decides and moves, after a yield of the calling thread. Trials are made only while the host runs its ranks
 * and nothing else. */
void processor_balance_after_yield(int assigned_processor, uint32_t ranks_of_host, int64_t began,
                                   int64_t ended);
