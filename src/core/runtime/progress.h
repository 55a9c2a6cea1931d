/* The progress engine: polls the transports and runs timers and work items, and makes a waiting thread spin,
 * then yield, then sleep. Callers own the structures that they register. Call with the global lock held,
 * except where a function says otherwise. What the engine calls back must not wait. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* One pass, for the test family. True if anything happened. */
bool progress_poll(void);

/* Tells other waiting threads that something they may wait for happened outside a poll. */
void progress_notify(void);

/* Work to be done at the next poll. It is queued at most once at a time, and may queue or free itself. */
struct work_item {
    void (*run)(struct work_item *work);
    struct work_item *next;
    bool queued;
};
void progress_defer(struct work_item *work);
/* The same from any thread, without the global lock; wakes a sleeping waiter. */
void progress_post(struct work_item *work);

/* Runs once, at the first poll after the deadline (clock_now). Start it zeroed but for `expire`. */
struct timer {
    void (*expire)(struct timer *timer); /* NULL if it only wakes a wait */
    int64_t deadline;
    struct timer *prev, *next;
};
void progress_start_timer(struct timer *timer, int64_t deadline);
void progress_stop_timer(struct timer *timer); /* harmless if it is not running */

/* The state of one wait. Start it zeroed:
 *     struct waiter waiter = {0};
 *     while (!done)
 *         progress_wait(&waiter);
 * Other threads may enter the library during each step. */
struct waiter {
    unsigned polls; /* since anything last happened */
    int64_t idle_since;
    int64_t stalls_at;
    bool diagnosed; /* stalled was called since the last sleep */
    /* Optional. Called when the wait has lasted a while, and from then on whenever nothing is happening. */
    void (*stalled)(struct waiter *waiter);
};
void progress_wait(struct waiter *waiter);

/* For a test that found nothing. On an oversubscribed host it yields, since the caller is probably testing in
 * a loop.
 */
void progress_yield(void);

/* For an operation that may finish without a poll: takes in the news that the service thread has posted. */
extern _Atomic(struct work_item *) progress_posted;
static inline void progress_check_events(void)
{
    if (unlikely(atomic_load_explicit(&progress_posted, memory_order_relaxed)))
        progress_poll();
}

/* While any hold is out, a progress thread polls whenever the application stays away from MPI. */
void progress_thread_hold(void);
void progress_thread_release(void);
/* True on that thread, which must not run the application's callbacks. */
bool progress_thread_is_current(void);

/* The rest is for the message engine. */

/* Set while frames wait to leave; each poll calls it. Returns whether any left. */
extern _Atomic(bool (*)(void)) progress_pump;
static inline bool progress_flush(void)
{
    bool (*pump)(void) = atomic_load_explicit(&progress_pump, memory_order_relaxed);
    return unlikely(pump) && pump();
}

/* Has the transports look at their connections now. Not from one of their events. */
bool progress_poll_connections(void);

/* An oversubscribed host has more ranks than processors, so a waiter yields at once. Returns an explained
 * error. */
int progress_open(bool oversubscribed);
struct transport;
void progress_add_transport(struct transport *transport);
