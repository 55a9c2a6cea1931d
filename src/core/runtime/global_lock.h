/* The global lock lets one thread at a time into the library. Every entry point takes it, and it is
 * recursive. It has four parts, which share a structure so that the fast path touches one cache line:
 *
 * 1. A biased lock. Below MPI_THREAD_MULTIPLE the application's thread takes it with a plain store and load.
 *    Any other thread (one that quits, the progress thread, the caller of a function that is always
 *    available) first revokes the bias, and orders that store and load with membarrier.
 * 2. A mutex. Those other threads take it, and so does every thread when there is no bias.
 * 3. Stopping the other threads, for a quit.
 * 4. The name of the current MPI call, for reports. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

struct global_lock {
    _Atomic unsigned slow_path_reasons; /* bits; any of them sends an entering thread to the mutex */
    _Atomic bool application_is_inside; /* the application's thread holds the lock */
    _Atomic(const char *) call;         /* the MPI function entered last */
};
struct global_lock_thread {
    unsigned depth;  /* of recursion; 0 if it does not hold the lock */
    bool locked;     /* it holds the mutex */
    bool concurrent; /* it came in beside the application's thread, and leaves `occupied` to that one */
};
extern struct global_lock global_lock;
extern THREAD_LOCAL struct global_lock_thread global_lock_thread;

void global_lock_acquire_slowly(void);
void global_lock_release_slowly(void);

static ALWAYS_INLINE void global_lock_acquire(const char *call)
{
    if (unlikely(global_lock_thread.depth++))
        return;
    atomic_store_explicit(&global_lock.application_is_inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&global_lock.slow_path_reasons, memory_order_acquire)))
        global_lock_acquire_slowly();
    atomic_store_explicit(&global_lock.call, call, memory_order_relaxed);
}

static ALWAYS_INLINE void global_lock_release(void)
{
    if (unlikely(--global_lock_thread.depth))
        return;
    if (unlikely(global_lock_thread.locked))
        global_lock_release_slowly();
    else
        atomic_store_explicit(&global_lock.application_is_inside, false, memory_order_release);
}

/* Like global_lock_acquire, but for any thread at any thread level. Waits until the application's thread has
 * left or gives way. Pair with global_lock_release. */
void global_lock_acquire_from_any_thread(const char *call);

/* Leaves the global lock altogether, around a user's callback or a blocking system call. */
struct global_lock_saved_state {
    unsigned depth;
    bool concurrent;
    const char *call;
};
struct global_lock_saved_state global_lock_suspend(void);
void global_lock_resume(struct global_lock_saved_state pause);

/* Turns the global lock into a mutex for good. Call from inside. Until MPI is initialized it is one anyway.
 */
void global_lock_use_mutex(void);
/* Makes it cheap again, when initialization finds a thread level below MPI_THREAD_MULTIPLE. Call from inside.
 */
void global_lock_use_bias(void);
bool global_lock_is_mutex(void);

/* For the progress thread: gets in only if nobody is inside. Pair with global_lock_release. */
bool global_lock_try_acquire(void);

/* For a thread that quits, with or without the global lock: from now on only the calling thread gets in. Any
 * other is parked for ever when it enters or next polls. Returns when no other thread is inside, or false
 * after `timeout` nanoseconds. */
bool global_lock_stop_others(long long timeout);

/* Leaves the global lock, and blocks the calling thread for ever. */
_Noreturn void global_lock_park(void);
/* Runs in a thread that is about to be parked, outside the global lock, and need not return. An interpreter's
 * thread gives up the interpreter's lock there, which the quitter's exit handlers need. */
extern void (*_Atomic global_lock_park_hook)(void);

/* Parks the caller if another thread has stopped the others: for entry points that otherwise need no
 * global lock. */
void global_lock_park_if_stopped(void);
bool global_lock_has_stopped_others(void);

/* For a thread that polls: lets others in, if any wait. */
void global_lock_yield(void);
