#include "core/runtime/gate.h"

#include "base/clock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHARED = 1, BORROWED = 2, SEIZED = 4 };

_Alignas(64) struct gate gate = {.attention = SHARED};
THREAD_LOCAL struct gate_visitor gate_visitor;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned contenders;
static THREAD_LOCAL bool is_borrower, is_seizer;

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

/* Whatever asks for attention, the mutex settles it: a borrower holds it for as long as it is inside. */
void gate_enter_slowly(void)
{
    if (pthread_mutex_trylock(&mutex) != 0) {
        contenders++;
        pthread_mutex_lock(&mutex);
        contenders--;
    }
    gate_visitor.locked = true;
    if (must_park()) {
        gate_leave_slowly();
        park();
    }
    atomic_store_explicit(&gate.occupied, true, memory_order_relaxed);
}

void gate_leave_slowly(void)
{
    gate_visitor.locked = false;
    if (is_borrower)
        gate.attention &= ~BORROWED;
    else
        atomic_store_explicit(&gate.occupied, false, memory_order_release);
    pthread_mutex_unlock(&mutex);
}

struct gate_pause gate_suspend(void)
{
    struct gate_pause pause = {gate_visitor.depth, atomic_load_explicit(&gate.call, memory_order_relaxed)};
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
    is_borrower = true;
    unsigned attention = atomic_fetch_or(&gate.attention, BORROWED);
    bool vacant = !(attention & SEIZED) &&
                  ((attention & SHARED) ||
                   (!gate.occupied && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && !gate.occupied));
    if (vacant)
        gate_visitor = (struct gate_visitor){.depth = 1, .locked = true};
    else
        gate_leave_slowly();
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
