#include "core/progress/wait.h"

#include "base/settings.h"
#include "base/thread.h"
#include "core/progress/processor_balance.h"
#include "core/runtime/global_lock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

enum { POLLS_PER_CLOCK_READING = 128 }; /* reading the clock costs as much as several polls */

/* How long a wait lasts before it counts as stalled. */
#define STALL_TIME (50 * MILLISECOND)

/* A yield to a process that computes loses a whole time slice, whereas a sleeper that is woken runs at once.
 * That is no loss to a rank that computes too, and sleeping would leave processors idle. So waits go straight
 * to sleep, for NO_YIELD_TIME, only when long yields have taken LONG_YIELD_RATIO times as long as all else.
 * That is judged each time that they add up to LONG_YIELD_SAMPLE. */
#define LONG_YIELD (1 * MILLISECOND)
#define LONG_YIELD_SAMPLE (8 * MILLISECOND)
#define NO_YIELD_TIME (100 * MILLISECOND)
enum { LONG_YIELD_RATIO = 8 };

static void sleep_as_follower(struct progress *progress, int64_t timeout)
{
    struct timespec limit = {.tv_sec = timeout / SECOND, .tv_nsec = timeout % SECOND};
    unsigned generation = progress->generation;
    progress->followers++;
    struct global_lock_saved_state pause = global_lock_suspend();
    syscall(SYS_futex, &progress->generation, FUTEX_WAIT_PRIVATE, generation,
            timeout == NEVER ? NULL : &limit);
    global_lock_resume(pause);
}

/* Returns whether a descriptor ended the sleep. */
static bool sleep_as_leader(struct progress *progress, int64_t timeout)
{
    struct sleep_plan plan;
    int64_t deadline = timeout == NEVER ? NEVER : progress_now(progress) + timeout;
    bool woken = false;
    progress->has_leader = true;
    progress->has_woken_leader = false;
    do {
        progress_arm(progress, &plan);
        int64_t time_left = deadline == NEVER ? NEVER : deadline - progress_now(progress);
        if (plan.timeout > time_left)
            plan.timeout = time_left;
        if (plan.timeout <= 0)
            break;
        struct global_lock_saved_state pause = global_lock_suspend();
        woken = progress_sleep(&plan);
        global_lock_resume(pause);
    } while (!woken);
    progress_disarm(progress, &plan);
    progress->has_leader = false;
    progress_wake_followers(progress);
    return woken;
}

static bool sleep_for(struct progress *progress, int64_t timeout)
{
    bool woken = false;
    progress->sleepers++;
    /* Once a quitter has stopped the other threads, the leader among them never runs again. */
    if (progress->has_leader && !global_lock_has_stopped_others())
        sleep_as_follower(progress, timeout);
    else
        woken = sleep_as_leader(progress, timeout);
    progress->sleepers--;
    return woken;
}

static void note_long_yield(struct progress *progress, int64_t began, int64_t ended)
{
    if (!progress->long_yields_total)
        progress->long_yields_since = began;
    progress->long_yields_total += ended - began;
    if (progress->long_yields_total < LONG_YIELD_SAMPLE)
        return;
    int64_t other_time = ended - progress->long_yields_since - progress->long_yields_total;
    if (progress->long_yields_total > LONG_YIELD_RATIO * other_time)
        progress->no_yields_until = ended + NO_YIELD_TIME;
    progress->long_yields_total = 0;
}

static void yield(struct progress *progress, int64_t now)
{
    struct global_lock_saved_state pause = {0};
    if (global_lock_thread.locked)
        pause = global_lock_suspend();
    sched_yield();
    int64_t after = progress_now(progress);
    if (progress->has_assigned_processor)
        processor_balance_after_yield(progress->assigned_processor, progress->ranks_to_balance, now, after);
    global_lock_resume(pause);
    if (after - now > LONG_YIELD)
        note_long_yield(progress, now, after);
}

/* Returns whether a descriptor ended the sleep. */
static bool sleep_in_wait(struct progress *progress, struct wait *wait, int64_t now, int64_t timeout)
{
    static THREAD_LOCAL pid_t thread;
    if (!thread)
        thread = thread_id();
    wait->sleeping_thread = thread;
    wait->events_at_sleep = progress->event_count;
    int64_t limit = progress->before_sleep ? progress->before_sleep(now) : NEVER;
    bool woken = sleep_for(progress, limit < timeout ? limit : timeout);
    wait->sleeping_thread = 0;
    return woken;
}

/* Called when the last poll found nothing. Returns whether anything happened. */
static bool idle(struct progress *progress, struct wait *wait, int64_t now)
{
    if (!wait->idle_since)
        wait->idle_since = now;
    if (!wait->stalls_at)
        wait->stalls_at = now + STALL_TIME;
    int64_t idle_time = now - wait->idle_since;
    bool oversubscribed = progress->setup.oversubscribed;
    bool is_spinning = !oversubscribed && !wait->yields_at_once && idle_time < settings.spin_time;
    wait->yields_at_once = false;
    /* In a deterministic run, time passes only when the clock is read. */
    wait->reads_clock_at_every_poll = !is_spinning || progress->setup.sleeps_at_once;
    if (is_spinning)
        return false;
    int64_t yield_time = oversubscribed ? settings.oversubscribed_yield_time : settings.yield_time;
    if (!progress->setup.sleeps_at_once && now >= progress->no_yields_until && idle_time < yield_time) {
        yield(progress, now);
        return false;
    }
    int64_t timeout = NEVER;
    if (wait->class->stalled && now < wait->stalls_at) {
        timeout = wait->stalls_at - now;
    } else if (wait->class->stalled && !wait->has_called_stalled) {
        /* That may end the wait, so its condition is asked again before the sleep. */
        wait->has_called_stalled = true;
        wait->class->stalled(wait->subject);
        return false;
    }
    wait->has_called_stalled = false;
    if (wait->class->max_sleep && timeout > wait->class->max_sleep)
        timeout = wait->class->max_sleep;
    bool woken = sleep_in_wait(progress, wait, now, timeout);
    return progress_poll_timers(progress, progress_now(progress), woken);
}

static __attribute__((noinline)) bool poll_timers_or_idle(struct progress *progress, struct wait *wait,
                                                          bool busy)
{
    int64_t now = progress_now(progress);
    if (progress_poll_timers(progress, now, false) || busy)
        return true;
    return idle(progress, wait, now);
}

/* Threads may outnumber processors where ranks do not, so another may be waiting for this processor. */
static __attribute__((noinline)) void allow_for_other_threads(struct progress *progress, struct wait *wait,
                                                              bool busy)
{
    if (!progress->first_waiting_thread)
        progress->first_waiting_thread = &global_lock_thread;
    if (progress->first_waiting_thread != &global_lock_thread)
        progress->has_several_waiting_threads = true;
    /* Otherwise a spin lasts ten times as long as it should where each poll is a system call. */
    wait->reads_clock_at_every_poll |= progress->has_several_waiting_threads;
    /* What has arrived and does not end this wait is probably for another, which has to run to answer it. */
    wait->yields_at_once |= busy && progress->waits->next;
    global_lock_yield();
}

void wait_step(struct progress *progress, struct wait *wait)
{
    unsigned polls = progress_count_poll(progress);
    bool busy = progress_poll_frames(progress);
    bool is_idle = !busy && (progress->setup.oversubscribed || wait->reads_clock_at_every_poll);
    if (unlikely(polls % POLLS_PER_CLOCK_READING == 0 || is_idle))
        busy = poll_timers_or_idle(progress, wait, busy);
    if (busy) {
        wait->idle_since = 0;
        wait->reads_clock_at_every_poll = false;
        wait->has_called_stalled = false;
        progress_count_event(progress);
        progress_notify(progress);
    }
    if (unlikely(atomic_load_explicit(&global_lock.slow_path_reasons, memory_order_relaxed)))
        allow_for_other_threads(progress, wait, busy);
}

void wait_begin(struct progress *progress, struct wait *wait)
{
    DL_APPEND(progress->waits, wait);
}

void wait_end(struct progress *progress, struct wait *wait)
{
    DL_DELETE(progress->waits, wait);
    progress_count_event(progress);
}

bool wait_describe_all(const struct progress *progress, struct wait_description *description)
{
    for (const struct wait *wait = progress->waits; wait; wait = wait->next)
        wait->class->describe(wait->subject, description);
    return progress->waits != NULL;
}

bool wait_all_are_idle(const struct progress *progress)
{
    for (const struct wait *wait = progress->waits; wait; wait = wait->next)
        if (!wait->sleeping_thread || wait->events_at_sleep != progress->event_count)
            return false;
    return true;
}

bool wait_has_thread(const struct progress *progress, pid_t thread)
{
    for (const struct wait *wait = progress->waits; wait; wait = wait->next)
        if (wait->sleeping_thread == thread)
            return true;
    return false;
}

void wait_yield_after_test(struct progress *progress)
{
    if (!progress->setup.oversubscribed)
        return;
    /* A caller that does real work between its tests keeps its processor. */
    int64_t now = progress_now(progress);
    if (now - progress->last_failed_test < settings.spin_time) {
        yield(progress, now);
        now = progress_now(progress);
    }
    progress->last_failed_test = now;
}
