/* The global lock lets one thread at a time into the library. Every entry point passes it, and it nests.
 *
 * Below MPI_THREAD_MULTIPLE the application's thread only marks the global lock as occupied, with a plain
 * store. The rare thread that must get in beside it (a quitter, the progress thread, the caller of a function
 * that is always available) pays for both, with membarrier. At MPI_THREAD_MULTIPLE it is a mutex, which a
 * waiting thread gives up between polls. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

struct global_lock {
    _Atomic unsigned attention; /* not 0: the plain store is not enough */
    _Atomic bool occupied;
    _Atomic(const char *) call; /* the MPI function entered last */
};
struct global_lock_thread {
    unsigned depth;
    bool locked;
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
    atomic_store_explicit(&global_lock.occupied, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&global_lock.attention, memory_order_acquire)))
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
        atomic_store_explicit(&global_lock.occupied, false, memory_order_release);
}

/* Like global_lock_acquire, but for any thread at any thread level. Waits until the application's thread has
 * left or gives way. Pair with global_lock_release. */
void global_lock_enter_concurrently(const char *call);

/* Leaves the global lock altogether, around a user's callback or a blocking system call. */
struct global_lock_pause {
    unsigned depth;
    bool concurrent;
    const char *call;
};
struct global_lock_pause global_lock_suspend(void);
void global_lock_resume(struct global_lock_pause pause);

/* Turns the global lock into a mutex for good. Call from inside. Until MPI is initialized it is one anyway.
 */
void global_lock_use_mutex(void);
/* Makes it cheap again, when initialization finds a thread level below MPI_THREAD_MULTIPLE. Call from inside.
 */
void global_lock_use_bias(void);
bool global_lock_is_mutex(void);

/* For the progress thread: gets in only if nobody is inside. Pair with global_lock_release. */
bool global_lock_try_acquire(void);

/* For a quitter, with or without the global lock: from now on only the calling thread passes. Any other is
 * parked for ever when it enters or next polls. Returns when no other thread is inside, or false after
 * `patience` nanoseconds. */
bool global_lock_stop_others(long long timeout);

/* Parks the caller if another thread has seized the global lock: for entry points that otherwise need no
 * global lock. */
void global_lock_park_if_stopped(void);
bool global_lock_has_stopped_others(void);

/* For a thread that polls: lets others in, if any wait. */
void global_lock_yield(void);
