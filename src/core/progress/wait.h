/* The one way in which a call blocks. The thread polls until a condition holds: first it spins, then it
 * yields its processor, then it sleeps. Other threads may enter the library meanwhile. Call with the global
 * lock held. */
#pragma once

#include "core/progress/progress.h"
#include "core/progress/wait_description.h"

#include <sys/types.h>

/* One kind of wait. `subject` is the caller's, and is what was passed to wait_until. None of the functions
 * may wait, or run a callback of the application. */
struct wait_class {
    /* Asked before the first poll and after each. It must also be true once the wait has become hopeless, by
     * a failure or a revocation, and then leaves the error in the subject. */
    bool (*is_over)(void *subject);
    /* Adds one tree, which says what would end the wait now. It changes nothing, and any thread may call it.
     */
    void (*describe)(void *subject, struct wait_description *description);
    /* Optional. Called once the wait has lasted a while, and from then on whenever nothing is happening. It
     * is for checks that are too costly for is_over, such as asking whether a peer is in MPI_Finalize. */
    void (*stalled)(void *subject);
    /* Optional. The wait sleeps for at most this long at a time. It is for a condition that can come true
     * without waking anybody, such as a peer's store to shared memory. */
    int64_t max_sleep;
};

/* A wait that is under way. Only this module uses it. */
struct wait {
    const struct wait_class *class;
    void *subject;
    int64_t idle_since; /* 0 while things happen */
    int64_t stalls_at;
    bool reads_clock_at_every_poll;
    bool yields_at_once;     /* when it is next idle */
    bool has_called_stalled; /* since the last sleep */
    pid_t sleeping_thread;   /* 0 while it is awake */
    uint64_t events_at_sleep;
    struct wait *prev, *next;
};

void wait_begin(struct progress *progress, struct wait *wait);
void wait_step(struct progress *progress, struct wait *wait);
void wait_end(struct progress *progress, struct wait *wait);

/* It is inline so that, with a constant class, the condition is too. */
static ALWAYS_INLINE void wait_until(struct progress *progress, const struct wait_class *class, void *subject)
{
    if (class->is_over(subject))
        return;
    struct wait wait = {.class = class, .subject = subject};
    wait_begin(progress, &wait);
    do
        wait_step(progress, &wait);
    while (!class->is_over(subject));
    wait_end(progress, &wait);
}

/* Adds a tree for each thread that waits. Returns whether there is any. */
bool wait_describe_all(const struct progress *progress, struct wait_description *description);

/* For progress.before_sleep: whether every wait has gone to sleep since the last event, or is about to. */
bool wait_all_are_idle(const struct progress *progress);
bool wait_has_thread(const struct progress *progress, pid_t thread);

/* For a test that has found nothing. On an oversubscribed host it yields, since the caller is probably
 * testing in a loop. */
void wait_yield_after_test(struct progress *progress);
