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
enum { FIRST_PAUSE = 8, MAX_DOUBLINGS = 7 };
enum { LEAST_GAIN_DIVISOR = 8 };

/* From half the mean to one and a half, since two trials at once spoil each other. The clock's last digits
 * are random enough. */
static void pause_trials(struct processor_balance *balance, int64_t now, int64_t trial_length)
{
    int64_t mean = trial_length * FIRST_PAUSE << balance->failed_trials;
    balance->next_trial = now + mean / 2 + mean / 1024 * (now % 1021);
}

static enum balance_step end_trial(struct processor_balance *balance, int64_t now, bool has_gained)
{
    balance->is_on_trial = false;
    if (has_gained)
        balance->failed_trials = 0;
    else if (balance->failed_trials < MAX_DOUBLINGS)
        balance->failed_trials++;
    pause_trials(balance, now, now - balance->trial_began);
    return has_gained ? BALANCE_STAY : BALANCE_GO_BACK;
}

static int64_t take_yield_time(struct processor_balance *balance)
{
    int64_t time = balance->yield_time;
    balance->yield_time = 0;
    balance->yields = 0;
    return time;
}

enum balance_step processor_balance_judge(struct processor_balance *balance, int64_t began, int64_t ended)
{
    if (ended < balance->next_trial)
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
    int64_t before = balance->yield_time_before;
    if (balance->is_on_trial)
        return end_trial(balance, ended, time < before - before / LEAST_GAIN_DIVISOR);
    /* Ranks that have started together would also make their first trials together. */
    if (!balance->next_trial || time < BALANCE_YIELDS * EMPTY_YIELD_TIME) {
        pause_trials(balance, ended, time);
        return BALANCE_STAY;
    }
    balance->is_on_trial = true;
    balance->trial_began = ended;
    balance->yield_time_before = time;
    return BALANCE_TRY_ANOTHER;
}

/* One of the others that are allowed, or the same if there is none. */
static int pick_another(const cpu_set_t *allowed, int processor, int64_t random)
{
    int others = CPU_COUNT(allowed) - 1;
    for (int64_t steps = others > 0 ? 1 + random % others : 0; steps > 0;) {
        processor = (processor + 1) % CPU_SETSIZE;
        if (CPU_ISSET(processor, allowed))
            steps--;
    }
    return processor;
}

void processor_balance_move(struct processor_balance *balance, enum balance_step step, int64_t now)
{
    cpu_set_t allowed;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    int there = balance->processor_before;
    if (step == BALANCE_TRY_ANOTHER) {
        balance->processor_before = here;
        there = pick_another(&allowed, here, now);
    }
    if (there == here || !CPU_ISSET(there, &allowed))
        return;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(there, &only);
    if (sched_setaffinity(0, sizeof only, &only) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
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

void processor_balance_after_yield(uint32_t ranks_of_host, int64_t began, int64_t ended)
{
    static THREAD_LOCAL struct processor_balance balance;
    enum balance_step step = processor_balance_judge(&balance, began, ended);
    /* Beside another program, a trial may fall between two of its time slices. The rank would stay there, and
     * hold all others up for each later slice. */
    if (step == BALANCE_TRY_ANOTHER && count_runnable_threads() != ranks_of_host) {
        balance.is_on_trial = false;
        pause_trials(&balance, ended, balance.yield_time_before);
    } else if (step != BALANCE_STAY) {
        processor_balance_move(&balance, step, ended);
    }
}
