#include "base/deterministic/redirect_time.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/mailbox.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/turn.h"

#include <errno.h>
#include <sys/param.h>

/* mpiexec's date, as in the time stamps of output, is 2000-01-01 00:00 UTC when the job starts. */
#define CALENDAR_OFFSET (946684800 * SECOND - VIRTUAL_START_TIME)
#define MAX_YIELD (1 * MILLISECOND)
/* A real signal, such as that of alarm, wakes nobody. */
#define PAUSE_CHECK_INTERVAL (1 * SECOND)
enum { YIELD_DIVISOR = 8, MAX_READINGS_OF_ONE_TIME = 100000 };

static int64_t polls_in_vain_since; /* or 0 */

/* Reading the clock takes no time, so that logging an event changes no schedule. But a loop that does nothing
 * else must end. */
static void count_reading(void)
{
    static int64_t last_time;
    static unsigned readings;
    readings = turn_now() == last_time ? readings + 1 : 0;
    last_time = turn_now();
    if (readings >= MAX_READINGS_OF_ONE_TIME)
        turn_sleep(MAX_YIELD);
}

static int scheduled_clock_gettime(clockid_t clock, struct timespec *time)
{
    bool is_calendar = clock == CLOCK_REALTIME && own_process && !own_process->is_rank;
    if (!own_process || (clock != CLOCK_MONOTONIC && !is_calendar))
        return libc.clock_gettime(clock, time);
    if (own_thread && own_process->is_rank)
        count_reading();
    *time = timespec_of(turn_now() + (is_calendar ? CALENDAR_OFFSET : 0));
    return 0;
}

int scheduled_nanosleep(const struct timespec *duration, struct timespec *left)
{
    bool is_valid = duration && duration->tv_sec >= 0 && duration->tv_nsec >= 0 && duration->tv_nsec < SECOND;
    if (!own_thread || !is_valid)
        return libc.nanosleep(duration, left);
    /* A loop of sleeps for no time must let the time pass too. */
    int64_t deadline = turn_time_after(MAX(nanoseconds_of(duration), MICROSECOND));
    if (turn_wait((struct turn_wait){.deadline = deadline, .wake_reasons = WAKE_ON_SIGNAL}) == TURN_TIMED_OUT)
        return 0;
    if (left)
        *left = timespec_of(MAX(deadline - turn_now(), 0));
    errno = EINTR;
    return -1;
}

int scheduled_pause(void)
{
    if (!own_thread)
        return libc.pause();
    struct timespec interval = timespec_of(PAUSE_CHECK_INTERVAL);
    while (scheduled_nanosleep(&interval, NULL) == 0)
        continue;
    return -1;
}

static bool has_been_woken(void *has_slept, int64_t *look_again)
{
    if (*(bool *)has_slept)
        return true;
    *(bool *)has_slept = true;
    for (int kind = MAILBOX_HOST_FRAMES; kind <= MAILBOX_NETWORK_FRAMES; kind++) {
        const struct mail *mail = mailbox_first(kind);
        if (mail && mail->due > turn_now())
            *look_again = MIN(*look_again, mail->due);
    }
    return false;
}

int scheduled_yield(void)
{
    if (!own_thread)
        return libc.sched_yield();
    if (!polls_in_vain_since)
        polls_in_vain_since = turn_now();
    int64_t duration = MIN(MICROSECOND + (turn_now() - polls_in_vain_since) / YIELD_DIVISOR, MAX_YIELD);
    bool has_slept = false;
    turn_wait((struct turn_wait){.deadline = turn_time_after(duration),
                                 .wake_reasons = WAKE_ON_DESCRIPTOR | WAKE_ON_MAIL << MAILBOX_HOST_FRAMES |
                                                 WAKE_ON_MAIL << MAILBOX_NETWORK_FRAMES,
                                 .is_over = has_been_woken,
                                 .subject = &has_slept});
    return 0;
}

void scheduled_yield_reset(void)
{
    polls_in_vain_since = 0;
}

bool redirect_time(const void *address)
{
    const struct got_patch table[] = {
        REDIRECTION(clock_gettime, scheduled_clock_gettime),
        REDIRECTION(nanosleep, scheduled_nanosleep),
        REDIRECTION(pause, scheduled_pause),
        REDIRECTION(sched_yield, scheduled_yield),
    };
    return got_patch_replace_all(address, table, array_length(table));
}
