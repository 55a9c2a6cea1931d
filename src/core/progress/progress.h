/* Progress: polling the transports, and running timers and work items. Each engine has one of these. wait.h
 * blocks on it, and progress_thread.h drives it while the application computes.
 *
 * Callers own the timers and work items that they register, whose callbacks must not wait. Call with the
 * global lock held, except where a function says otherwise. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "transport/channel.h"

#include <poll.h>
#include <stdatomic.h>

/* Work to be done at the next poll. It is queued at most once at a time, and may queue or free itself. */
struct work_item {
    void (*run)(struct work_item *work);
    struct work_item *next;
    bool queued;
};

/* Runs once, at the first poll after its deadline. Start it zeroed but for `expire`. */
struct timer {
    void (*expire)(struct timer *timer); /* NULL if it only wakes a wait */
    bool is_running;
    int64_t deadline;
    struct timer *prev, *next;
};

enum { PROGRESS_MAX_TRANSPORTS = 2 };

struct progress;

struct progress_setup {
    struct clock *clock;
    bool oversubscribed; /* the host has more ranks than processors, so a wait yields at once */
    bool sleeps_at_once; /* nothing can arrive while a wait spins or yields, as in a deterministic run */
    /* Called by each poll while has_queued_frames is set. Returns whether any frame was written. */
    bool (*write_queued_frames)(struct progress *progress);
};

/* Looks for stores by other processes to shared memory, of which no transport tells. */
struct memory_poller {
    bool (*poll)(struct progress *progress);   /* true if anything happened */
    int64_t (*arm)(struct progress *progress); /* as a transport's */
};

struct progress {
    struct transport *transports[PROGRESS_MAX_TRANSPORTS];
    int transport_count;
    bool may_leave_sockets_out;
    _Atomic(const struct memory_poller *) memory_poller; /* NULL while no such store is awaited */
    _Atomic bool has_queued_frames;
    _Atomic unsigned polls;             /* by the application's threads */
    _Atomic(struct work_item *) posted; /* newest first */
    struct work_item *deferred;         /* oldest first */
    struct work_item **deferred_end;
    struct progress_setup setup;
    struct timer *timers; /* soonest first */
    int64_t next_connection_poll;
    int polls_without_sockets; /* how many more polls leave out a transport that polls sockets */
    int64_t tick_of_local_event;
    uint64_t failed_requests; /* how many requests have completed with an error */

    /* Of the application's threads that sleep in a wait, one, the leader, sleeps on the descriptors. The
     * followers sleep on a futex, until `generation` changes. */
    _Atomic int sleepers;
    int wakeup_descriptor; /* an eventfd that ends the leader's sleep */
    bool has_leader, has_woken_leader;
    int followers;
    _Atomic unsigned generation;

    /* For whoever looks for deadlocks. Both functions may be NULL. An event is whatever may end a wait. */
    uint64_t event_count;
    void (*on_next_event)(void);          /* it must clear the field */
    int64_t (*before_sleep)(int64_t now); /* of any wait; returns how long that may sleep */

    /* For wait.c. */
    struct wait *waits;          /* that are under way */
    uint32_t ranks_to_balance;   /* of the host, for processor_balance.h; 0 for none. The owner sets it */
    bool has_assigned_processor; /* the owner sets these two as well */
    int assigned_processor;
    const void *first_waiting_thread;
    bool has_several_waiting_threads; /* ever, and not necessarily at once */
    int64_t last_failed_test;
    int64_t long_yields_since, long_yields_total, no_yields_until;

    /* For progress_thread.c. */
    _Atomic int thread_holds;
    struct progress_thread *thread; /* NULL if there is none */
};

/* Returns an explained error. */
int progress_open(struct progress *progress, const struct progress_setup *setup);
/* Closes the transports, and runs the work items that are left. No thread may use it any more. */
void progress_close(struct progress *progress);
/* It is polled from now on, and closed with the rest. */
void progress_add_transport(struct progress *progress, struct transport *transport);

static inline int64_t progress_now(const struct progress *progress)
{
    return progress->setup.clock->now(progress->setup.clock);
}

void progress_defer(struct progress *progress, struct work_item *work);
/* The same from any thread, without the global lock. It wakes a sleeping wait. */
void progress_post(struct progress *progress, struct work_item *work);

/* Has the waits poll and go to sleep again, which is no event. From any thread, without the global lock. */
void progress_interrupt_sleep(struct progress *progress);
bool progress_has_work_items(const struct progress *progress);

/* The delay counts from now, and may be NEVER. A timer that runs already is set anew. */
void progress_start_timer(struct progress *progress, struct timer *timer, int64_t delay);
/* Harmless if it is not running. */
void progress_stop_timer(struct progress *progress, struct timer *timer);

/* Does all that is due. True if anything happened. */
bool progress_poll(struct progress *progress);
/* For a test, which may be repeated. It stops once the caller has what it polls for, since one more look at
 * the transports would cost a cache miss or a system call. `is_done` may be NULL. Like a wait, it may leave
 * the sockets out. */
bool progress_poll_until(struct progress *progress, bool (*is_done)(void *subject), void *subject);

/* For an operation that may finish without a poll: takes in the failures and revocations that the service
 * thread has posted. */
static inline void progress_check_events(struct progress *progress)
{
    if (unlikely(atomic_load_explicit(&progress->posted, memory_order_relaxed)))
        progress_poll(progress);
}

/* Writes the frames that are queued, as far as there is room. Returns whether any was written. */
static inline bool progress_flush(struct progress *progress)
{
    return unlikely(atomic_load_explicit(&progress->has_queued_frames, memory_order_relaxed)) &&
           progress->setup.write_queued_frames(progress);
}

static inline void progress_count_event(struct progress *progress)
{
    progress->event_count++;
    if (unlikely(progress->on_next_event))
        progress->on_next_event();
}

void progress_wake_sleepers(struct progress *progress);

/* Tells other waiting threads that something they may wait for has happened outside a poll. */
static inline void progress_notify(struct progress *progress)
{
    if (unlikely(atomic_load_explicit(&progress->sleepers, memory_order_relaxed)))
        progress_wake_sleepers(progress);
}

/* The parts of a poll and of a sleep, for wait.c, progress_thread.c and the engine. Each that returns a bool
 * says whether anything happened. */

/* Returns how many polls the application has now made. */
static inline unsigned progress_count_poll(struct progress *progress)
{
    /* Not an atomic addition, which would cost more than the poll. Only the holder of the lock writes. */
    unsigned polls = atomic_load_explicit(&progress->polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&progress->polls, polls, memory_order_relaxed);
    return polls;
}

/* The quick part: frames and work items. Just after something has happened within the host it may leave the
 * sockets out, so call it until the time for progress_poll_timers has come. */
bool progress_poll_frames(struct progress *progress);
/* Has the transports look at their connections. Not from one of their events. */
bool progress_poll_connections(struct progress *progress);
/* The part that needs the time: timers, and connections if they are due or `after_sleep`. */
bool progress_poll_timers(struct progress *progress, int64_t now, bool after_sleep);

struct sleep_plan {
    /* The wake-up descriptor, those of the transports, and room for one of the sleeper's own. */
    struct pollfd descriptors[1 + PROGRESS_MAX_TRANSPORTS + 1];
    nfds_t count;
    int64_t timeout; /* 0 if there is work */
};

void progress_arm(struct progress *progress, struct sleep_plan *plan);
/* Call without the global lock. True if a descriptor ended the sleep. */
bool progress_sleep(struct sleep_plan *plan);
void progress_disarm(struct progress *progress, const struct sleep_plan *plan);
void progress_wake_followers(struct progress *progress);
