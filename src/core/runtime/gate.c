#include "core/runtime/gate.h"

#include "base/clock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The bits of gate.attention. UNBIASED changes only under the mutex. While it is set, the application's
 * thread takes the mutex too. That thread clears it, so a run of concurrent entries costs one membarrier. */
enum { SHARED = 1, UNBIASED = 2, SEIZED = 4 };

_Alignas(64) struct gate gate = {.attention = SHARED};
THREAD_LOCAL struct gate_visitor gate_visitor;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned contenders;
static THREAD_LOCAL bool is_seizer;

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static bool must_park(void)
{
    return gate_is_seized() && !is_seizer;
}

static _Noreturn void park(void)
{
    for (;;)
        pause();
}

static void lock(void)
{
    if (pthread_mutex_trylock(&mutex) == 0)
        return;
    contenders++;
    pthread_mutex_lock(&mutex);
    contenders--;
}

static void leave_and_park_if_seized(void)
{
    if (must_park()) {
        gate_leave_slowly();
        park();
    }
}

/* Whatever asks for attention, the mutex settles it: every other thread holds it for as long as it is inside.
 */
void gate_enter_slowly(void)
{
    /* The holder of the mutex may be waiting for this thread to be out. */
    if (!gate_is_shared())
        atomic_store_explicit(&gate.occupied, false, memory_order_release);
    lock();
    gate_visitor.locked = true;
    leave_and_park_if_seized();
    atomic_store_explicit(&gate.occupied, true, memory_order_relaxed);
}

void gate_leave_slowly(void)
{
    if (!gate_visitor.concurrent) {
        if ((atomic_load_explicit(&gate.attention, memory_order_relaxed) & UNBIASED) && !contenders)
            gate.attention &= ~UNBIASED;
        atomic_store_explicit(&gate.occupied, false, memory_order_release);
    }
    gate_visitor.locked = false;
    gate_visitor.concurrent = false;
    pthread_mutex_unlock(&mutex);
}

/* Call with the mutex. Makes the application's thread take it too, and tells whether that thread is out. */
static bool revoke_bias(void)
{
    if (gate_is_shared())
        return true;
    if (!(gate.attention & UNBIASED)) {
        gate.attention |= UNBIASED;
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    }
    return !gate.occupied;
}

void gate_enter_concurrently(const char *call)
{
    if (gate_visitor.depth++)
        return;
    contenders++; /* so a thread that waits inside gives way */
    pthread_mutex_lock(&mutex);
    while (!revoke_bias() && !must_park()) {
        pthread_mutex_unlock(&mutex);
        nanosleep(&(struct timespec){.tv_nsec = 10 * MICROSECOND}, NULL);
        pthread_mutex_lock(&mutex);
    }
    contenders--;
    gate_visitor.locked = true;
    gate_visitor.concurrent = true;
    leave_and_park_if_seized();
    atomic_store_explicit(&gate.call, call, memory_order_relaxed);
}

struct gate_pause gate_suspend(void)
{
    struct gate_pause pause = {gate_visitor.depth, gate_visitor.concurrent,
                               atomic_load_explicit(&gate.call, memory_order_relaxed)};
    if (pause.depth) {
        gate_visitor.depth = 1;
        gate_leave();
    }
    return pause;
}

void gate_resume(struct gate_pause pause)
{
    if (!pause.depth)
        return;
    if (pause.concurrent)
        gate_enter_concurrently(pause.call);
    else
        gate_enter(pause.call);
    gate_visitor.depth = pause.depth;
}

void gate_give_way(void)
{
    if (!contenders && !must_park())
        return;
    struct gate_pause pause = gate_suspend();
    sched_yield(); /* the mutex is not fair */
    gate_resume(pause);
}

void gate_share(void)
{
    if (gate_visitor.depth && !gate_visitor.locked) {
        pthread_mutex_lock(&mutex);
        gate_visitor.locked = true;
    }
    gate.attention |= SHARED;
}

void gate_unshare(void)
{
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
        gate.attention &= ~SHARED;
}

bool gate_is_shared(void)
{
    return gate.attention & SHARED;
}

bool gate_try_borrow(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    bool vacant = !gate_is_seized() && (gate_is_shared() || !gate.occupied) && revoke_bias();
    if (vacant)
        gate_visitor = (struct gate_visitor){.depth = 1, .locked = true, .concurrent = true};
    else
        pthread_mutex_unlock(&mutex);
    return vacant;
}

static bool is_vacant(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    bool vacant = gate_is_shared() || !gate.occupied;
    pthread_mutex_unlock(&mutex);
    return vacant;
}

bool gate_seize(long long patience)
{
    is_seizer = true;
    if (!(atomic_fetch_or(&gate.attention, SEIZED) & SHARED))
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    int64_t start = clock_now();
    while (!gate_visitor.depth && !is_vacant()) {
        if (clock_now() - start > patience)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 50 * MICROSECOND}, NULL);
    }
    return true;
}

bool gate_is_seized(void)
{
    return atomic_load_explicit(&gate.attention, memory_order_acquire) & SEIZED;
}

void gate_park_if_seized(void)
{
    if (likely(!must_park()))
        return;
    gate_suspend();
    park();
}
