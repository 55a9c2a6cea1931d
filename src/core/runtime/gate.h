/* The gate lets one thread at a time into the library. Every entry point passes it, and it nests.
 *
 * Below MPI_THREAD_MULTIPLE the application's thread only marks the gate as occupied, with a plain store. The
 * rare thread that must get in beside it (a quitter, the background progress thread, the caller of a function
 * that is always available) pays for both, with membarrier. At MPI_THREAD_MULTIPLE it is a mutex, which a
 * waiting thread gives up between polls. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

struct gate {
    _Atomic unsigned attention; /* not 0: the plain store is not enough */
    _Atomic bool occupied;
    _Atomic(const char *) call; /* the MPI function entered last */
};
struct gate_visitor {
    unsigned depth;
    bool locked;
    bool concurrent; /* it came in beside the application's thread, and leaves `occupied` to that one */
};
extern struct gate gate;
extern THREAD_LOCAL struct gate_visitor gate_visitor;

void gate_enter_slowly(void);
void gate_leave_slowly(void);

static ALWAYS_INLINE void gate_enter(const char *call)
{
    if (unlikely(gate_visitor.depth++))
        return;
    atomic_store_explicit(&gate.occupied, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&gate.attention, memory_order_acquire)))
        gate_enter_slowly();
    atomic_store_explicit(&gate.call, call, memory_order_relaxed);
}

static ALWAYS_INLINE void gate_leave(void)
{
    if (unlikely(--gate_visitor.depth))
        return;
    if (unlikely(gate_visitor.locked))
        gate_leave_slowly();
    else
        atomic_store_explicit(&gate.occupied, false, memory_order_release);
}

/* Like gate_enter, but for any thread at any thread level. Waits until the application's thread has left or
 * gives way. Pair with gate_leave. */
void gate_enter_concurrently(const char *call);

/* Leaves the gate altogether, around a user's callback or a blocking system call. */
struct gate_pause {
    unsigned depth;
    bool concurrent;
    const char *call;
};
struct gate_pause gate_suspend(void);
void gate_resume(struct gate_pause pause);

/* Turns the gate into a mutex for good. Call from inside. Until MPI is initialized it is one anyway. */
void gate_share(void);
/* Makes it cheap again, when initialization finds a thread level below MPI_THREAD_MULTIPLE. Call from inside.
 */
void gate_unshare(void);
bool gate_is_shared(void);

/* For the background thread: gets in only if nobody is inside. Pair with gate_leave. */
bool gate_try_borrow(void);

/* For a quitter, inside the gate or not: from now on only the calling thread passes. Any other is parked for
 * ever when it enters or next polls. Returns when no other thread is inside, or false after `patience`
 * nanoseconds. */
bool gate_seize(long long patience);

/* Parks the caller if another thread has seized the gate: for entry points that otherwise need no gate. */
void gate_park_if_seized(void);
bool gate_is_seized(void);

/* For a thread that polls: lets others in, if any wait. */
void gate_give_way(void);
