/* How an application's thread waits: it spins, then yields its processor, then sleeps. */
#include "base/clock.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/progress.h"
#include "core/runtime/sources.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLLS_PER_LOOK = 128 }; /* reading the clock costs as much as several polls */
#define SPIN_TIME (10 * MICROSECOND)
#define YIELD_TIME (5 * MILLISECOND)
#define OVERSUBSCRIBED_YIELD_TIME (1 * MILLISECOND)
#define STALL_TIME (50 * MILLISECOND)
/* A yield to a process that computes loses a whole time slice, whereas a sleeper that is woken runs at once.
 * That is no loss to a rank that computes too, and sleeping would leave processors idle. So waiters go
 * straight to sleep, for a while, only when long yields have taken nearly all of the time. */
#define LONG_YIELD (1 * MILLISECOND)
#define LOSS_JUDGED (8 * MILLISECOND)
#define YIELD_BAN (100 * MILLISECOND)
enum { LOSS_TO_REST = 8 };

static int64_t yields_banned_until;
/* One sleeper watches the descriptors; the others wait for the generation to change. */
static bool has_watcher, alarm_rung;
static int followers;
static _Atomic unsigned generation;

static void wake_followers(void)
{
    if (!followers)
        return;
    followers = 0;
    generation++;
    syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void progress_notify(void)
{
    if (likely(!atomic_load_explicit(&sources.sleepers, memory_order_relaxed)))
        return;
    wake_followers();
    if (has_watcher && !alarm_rung) {
        alarm_rung = true;
        eventfd_write(sources.alarm, 1);
    }
}

static void follow(int64_t longest)
{
    struct timespec limit = {.tv_sec = longest / SECOND, .tv_nsec = longest % SECOND};
    unsigned seen = generation;
    followers++;
    struct global_lock_pause pause = global_lock_suspend();
    syscall(SYS_futex, &generation, FUTEX_WAIT_PRIVATE, seen, longest == NEVER ? NULL : &limit);
    global_lock_resume(pause);
}

/* Returns whether a descriptor ended the sleep. */
static bool watch(int64_t longest)
{
    struct sleep_plan plan;
    int64_t end = longest == NEVER ? NEVER : clock_now() + longest;
    bool woken = false;
    has_watcher = true;
    alarm_rung = false;
    do {
        sources_arm(&plan);
        longest = end == NEVER ? NEVER : end - clock_now();
        if (plan.longest > longest)
            plan.longest = longest;
        if (plan.longest <= 0)
            break;
        struct global_lock_pause pause = global_lock_suspend();
        woken = sources_sleep(&plan);
        global_lock_resume(pause);
    } while (!woken);
    sources_disarm(&plan);
    has_watcher = false;
    wake_followers();
    return woken;
}

static bool sleep_for(int64_t longest)
{
    bool woken = false;
    sources.sleepers++;
    /* After a quit the watcher is parked for good. */
    if (has_watcher && !global_lock_has_stopped_others())
        follow(longest);
    else
        woken = watch(longest);
    sources.sleepers--;
    return woken;
}

static void note_long_yield(int64_t began, int64_t ended)
{
    static int64_t since, lost;
    if (!lost)
        since = began;
    lost += ended - began;
    if (lost < LOSS_JUDGED)
        return;
    if (lost > LOSS_TO_REST * (ended - since - lost))
        yields_banned_until = ended + YIELD_BAN;
    lost = 0;
}

static void yield(int64_t now)
{
    struct global_lock_pause pause = {0};
    if (global_lock_thread.locked)
        pause = global_lock_suspend();
    sched_yield();
    int64_t after = clock_now();
    global_lock_resume(pause);
    if (after - now > LONG_YIELD)
        note_long_yield(now, after);
}

/* Called when the last poll found nothing. Returns whether anything happened. */
static bool idle(struct waiter *waiter, int64_t now)
{
    if (!waiter->idle_since)
        waiter->idle_since = now;
    if (!waiter->stalls_at)
        waiter->stalls_at = now + STALL_TIME;
    int64_t idle_time = now - waiter->idle_since;
    if (!sources.oversubscribed && idle_time < SPIN_TIME)
        return false;
    if (now >= yields_banned_until &&
        idle_time < (sources.oversubscribed ? OVERSUBSCRIBED_YIELD_TIME : YIELD_TIME)) {
        yield(now);
        return false;
    }
    int64_t longest = NEVER;
    if (waiter->stalled && now < waiter->stalls_at) {
        longest = waiter->stalls_at - now;
    } else if (waiter->stalled) {
        /* Back to the caller before the sleep, since the diagnosis may have ended the wait. */
        waiter->diagnosed = !waiter->diagnosed;
        if (waiter->diagnosed) {
            waiter->stalled(waiter);
            return false;
        }
    }
    bool woken = sleep_for(longest);
    return sources_tend(clock_now(), woken);
}

static __attribute__((noinline)) bool look_around(struct waiter *waiter, bool busy)
{
    int64_t now = clock_now();
    return sources_tend(now, false) || busy || idle(waiter, now);
}

void progress_wait(struct waiter *waiter)
{
    unsigned polls = atomic_load_explicit(&sources.polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&sources.polls, polls, memory_order_relaxed);
    bool busy = sources_poll();
    waiter->polls++;
    if (unlikely(polls % POLLS_PER_LOOK == 0 || (!busy && (sources.oversubscribed || waiter->idle_since))))
        busy = look_around(waiter, busy);
    if (busy) {
        waiter->polls = 0;
        waiter->idle_since = 0;
        waiter->diagnosed = false;
        progress_notify();
    }
    if (unlikely(atomic_load_explicit(&global_lock.attention, memory_order_relaxed)))
        global_lock_yield();
}

void progress_yield(void)
{
    if (!sources.oversubscribed)
        return;
    /* A caller that does real work between its tests keeps its processor. */
    static int64_t previous;
    int64_t now = clock_now();
    if (now - previous < SPIN_TIME) {
        yield(now);
        now = clock_now();
    }
    previous = now;
}
