#include "core/progress/processor_balance.h"

#include "base/clock.h"
#include "base/compiler.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where a yield takes longer, or so long passes between two, somebody computes. Linux balances that. */
#define COMPUTING_TIME (1 * MILLISECOND)
/* A shorter yield has let no other thread run. */
#define EMPTY_YIELD_TIME (2 * MICROSECOND)
/* A trial is followed by a pause of so many times its length, which doubles with each that fails. */
enum { FIRST_PAUSE = 2, MAX_DOUBLINGS = 9 };
/* On the way to even shares a rank may have to join a few more than it leaves, and times vary. So only yields
 * that are so many times as long fail a trial. */
enum { MOST_SLOWDOWN = 2 };

/* From half the mean to one and a half, since two trials at once spoil each other. The clock's last digits
 * are random enough. */
static void pause_trials(struct processor_balance *balance, int64_t now, int64_t trial_length)
{
    int64_t mean = trial_length * FIRST_PAUSE << balance->failed_trials;
    balance->next_trial = now + mean / 2 + mean / 1024 * (now % 1021);
}

static enum balance_step end_trial(struct processor_balance *balance, int64_t now, bool has_passed)
{
    balance->is_on_trial = false;
    if (has_passed)
        balance->failed_trials = 0;
    else if (balance->failed_trials < MAX_DOUBLINGS)
        balance->failed_trials++;
    pause_trials(balance, now, now - balance->trial_began);
    return has_passed ? BALANCE_STAY : BALANCE_GO_BACK;
}

static int64_t take_yield_time(struct processor_balance *balance)
{
    int64_t time = balance->yield_time;
    balance->yield_time = 0;
    balance->yields = 0;
    return time;
}

enum balance_step processor_balance_judge(struct processor_balance *balance, bool is_on_assigned,
                                          int64_t began, int64_t ended)
{
    if (ended < balance->next_trial || (is_on_assigned && !balance->is_on_trial))
        return BALANCE_STAY;
    bool was_away = began - balance->last_yield_end > COMPUTING_TIME;
    balance->last_yield_end = ended;
    if (was_away || ended - began > COMPUTING_TIME) {
        take_yield_time(balance);
        /* So that a long computation does not count as the trial's length. */
        if (was_away)
            balance->trial_began = began - COMPUTING_TIME;
        return balance->is_on_trial ? end_trial(balance, ended, false) : BALANCE_STAY;
    }
    balance->yield_time += ended - began;
    if (++balance->yields < BALANCE_YIELDS)
        return BALANCE_STAY;
    int64_t time = take_yield_time(balance);
    if (balance->is_on_trial)
        return end_trial(balance, ended, time <= MOST_SLOWDOWN * balance->yield_time_before);
    if (time < BALANCE_YIELDS * EMPTY_YIELD_TIME) {
        pause_trials(balance, ended, time);
        return BALANCE_STAY;
    }
    balance->is_on_trial = true;
    balance->trial_began = ended;
    balance->yield_time_before = time;
    return BALANCE_TRY_ASSIGNED;
}

void processor_balance_move(int processor)
{
    cpu_set_t allowed, only;
    if (processor < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        !CPU_ISSET(processor, &allowed))
        return;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    if (sched_setaffinity(0, sizeof only, &only) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

int processor_balance_assign(uint32_t rank_on_host, uint32_t ranks_of_host)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return BALANCE_NO_PROCESSOR;
    uint32_t processors = (uint32_t)CPU_COUNT(&allowed);
    /* In pairs, a rank shares its cache with one neighbour and runs beside the other. Neither the first half
     * of the ranks nor every second rank is then on one processor, should those have more work. The last
     * ranks go singly. */
    uint32_t ranks_in_pairs = ranks_of_host - ranks_of_host % (2 * processors);
    uint32_t skipped = (rank_on_host < ranks_in_pairs ? rank_on_host / 2 : rank_on_host) % processors;
    for (int processor = 0; processor < CPU_SETSIZE; processor++)
        if (CPU_ISSET(processor, &allowed) && skipped-- == 0)
            return processor;
    return BALANCE_NO_PROCESSOR;
}

/* 0 if it cannot be read. */
static unsigned long count_runnable_threads(void)
{
    char text[128];
    FILE *file = fopen("/proc/loadavg", "re");
    if (!file)
        return 0;
    const char *field = fgets(text, sizeof text, file);
    fclose(file);
    for (int skipped = 0; field && skipped < 3; skipped++)
        field = strchr(field + 1, ' ');
    return field ? strtoul(field, NULL, 10) : 0;
}

void processor_balance_after_yield(int assigned_processor, uint32_t ranks_of_host, int64_t began,
                                   int64_t ended)
{
    static THREAD_LOCAL struct processor_balance balance;
    static THREAD_LOCAL int processor_before;
    int here = sched_getcpu();
    enum balance_step step = processor_balance_judge(&balance, here == assigned_processor, began, ended);
    /* Beside another program, a trial may fall between two of its time slices. The rank would stay there, and
     * hold all others up for each later slice. */
    if (step == BALANCE_TRY_ASSIGNED && count_runnable_threads() != ranks_of_host) {
        balance.is_on_trial = false;
        pause_trials(&balance, ended, balance.yield_time_before);
    } else if (step == BALANCE_TRY_ASSIGNED) {
        processor_before = here;
        processor_balance_move(assigned_processor);
    } else if (step == BALANCE_GO_BACK) {
        processor_balance_move(processor_before);
    }
}
