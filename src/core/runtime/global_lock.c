#include "core/runtime/global_lock.h"

#include "base/clock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The bits of global_lock.attention. */
enum {
    ALWAYS_MUTEX = 1, /* the lock is not biased at all */
    /* For now the application's thread takes the mutex too. This changes only under the mutex. That thread
       clears it, so a run of entries by other threads costs one membarrier. */
    BIAS_REVOKED = 2,
    OTHERS_STOPPED = 4, /* by global_lock_stop_others */
};

/* How often a thread looks whether the application's thread has left, since its plain store wakes nobody. */
#define ENTER_POLL_INTERVAL (10 * MICROSECOND)
#define STOP_POLL_INTERVAL (50 * MICROSECOND)

/* A thread that waits inside gives way after one poll, and most calls take little longer. Sleeping on the
 * mutex and being woken take far longer than that, so a thread first looks so many times, for a microsecond
 * or two. */
enum { SPINS = 64 };

_Alignas(64) struct global_lock global_lock = {.slow_path_reasons = ALWAYS_MUTEX};
THREAD_LOCAL struct global_lock_thread global_lock_thread;
void (*_Atomic global_lock_park_hook)(void);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned contenders; /* threads that wait to get in */
static THREAD_LOCAL bool is_stopping_thread;

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static bool must_park(void)
{
    return global_lock_has_stopped_others() && !is_stopping_thread;
}

static _Noreturn void park(void)
{
    void (*hook)(void) = global_lock_park_hook;
    if (hook)
        hook();
    for (;;)
        pause();
}

static void pause_in_spin(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Only a hint, which spares the holder's cache line the writes of a trylock. */
static bool seems_held(void)
{
    return atomic_load_explicit(&global_lock.application_is_inside, memory_order_relaxed);
}

static bool spin_for_mutex(void)
{
    for (int spins = 0; spins < SPINS; spins++) {
        pause_in_spin();
        if (!seems_held() && pthread_mutex_trylock(&mutex) == 0)
            return true;
    }
    return false;
}

static void lock_mutex(void)
{
    if (pthread_mutex_trylock(&mutex) == 0)
        return;
    contenders++;
    if (!spin_for_mutex())
        pthread_mutex_lock(&mutex);
    contenders--;
}

static void release_and_park_if_stopped(void)
{
    if (must_park()) {
        global_lock_release_slowly();
        park();
    }
}

/* Whatever the reason for the slow path, the mutex settles it: every other thread holds it for as long as it
 * is inside.
 */
void global_lock_acquire_slowly(void)
{
    /* The holder of the mutex may be waiting for this thread to be out. */
    if (!global_lock_is_mutex())
        atomic_store_explicit(&global_lock.application_is_inside, false, memory_order_release);
    lock_mutex();
    global_lock_thread.locked = true;
    release_and_park_if_stopped();
    atomic_store_explicit(&global_lock.application_is_inside, true, memory_order_relaxed);
}

void global_lock_release_slowly(void)
{
    if (!global_lock_thread.concurrent) {
        bool is_revoked =
            atomic_load_explicit(&global_lock.slow_path_reasons, memory_order_relaxed) & BIAS_REVOKED;
        if (is_revoked && !contenders)
            global_lock.slow_path_reasons &= ~BIAS_REVOKED;
        atomic_store_explicit(&global_lock.application_is_inside, false, memory_order_release);
    }
    global_lock_thread.locked = false;
    global_lock_thread.concurrent = false;
    pthread_mutex_unlock(&mutex);
}

/* Call with the mutex. Makes the application's thread take it too, and tells whether that thread is out. */
static bool revoke_bias(void)
{
    if (global_lock_is_mutex())
        return true;
    if (!(global_lock.slow_path_reasons & BIAS_REVOKED)) {
        global_lock.slow_path_reasons |= BIAS_REVOKED;
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    }
    return !global_lock.application_is_inside;
}

/* Call with the mutex, which is given up meanwhile. */
static void await_application_leaving(void)
{
    contenders++; /* so a thread that waits inside gives way */
    while (!revoke_bias() && !must_park()) {
        pthread_mutex_unlock(&mutex);
        nanosleep(&(struct timespec){.tv_nsec = ENTER_POLL_INTERVAL}, NULL);
        pthread_mutex_lock(&mutex);
    }
    contenders--;
}

void global_lock_acquire_from_any_thread(const char *call)
{
    if (global_lock_thread.depth++)
        return;
    lock_mutex();
    if (!revoke_bias())
        await_application_leaving();
    global_lock_thread.locked = true;
    global_lock_thread.concurrent = true;
    release_and_park_if_stopped();
    atomic_store_explicit(&global_lock.call, call, memory_order_relaxed);
}

struct global_lock_saved_state global_lock_suspend(void)
{
    struct global_lock_saved_state pause = {
        .depth = global_lock_thread.depth,
        .concurrent = global_lock_thread.concurrent,
        .call = atomic_load_explicit(&global_lock.call, memory_order_relaxed)};
    if (pause.depth) {
        global_lock_thread.depth = 1;
        global_lock_release();
    }
    return pause;
}

void global_lock_resume(struct global_lock_saved_state pause)
{
    if (!pause.depth)
        return;
    if (pause.concurrent)
        global_lock_acquire_from_any_thread(pause.call);
    else
        global_lock_acquire(pause.call);
    global_lock_thread.depth = pause.depth;
}

/* The mutex is not fair, so a thread that gives way must stay out until another is in. False if none comes,
 * as when that one needs this processor. */
static bool spin_until_taken(void)
{
    for (int spins = 0; spins < SPINS; spins++) {
        if (seems_held() || !contenders)
            return true;
        pause_in_spin();
    }
    return false;
}

void global_lock_yield(void)
{
    if (!contenders && !must_park())
        return;
    struct global_lock_saved_state pause = global_lock_suspend();
    if (!spin_until_taken())
        sched_yield();
    global_lock_resume(pause);
}

void global_lock_use_mutex(void)
{
    if (global_lock_thread.depth && !global_lock_thread.locked) {
        pthread_mutex_lock(&mutex);
        global_lock_thread.locked = true;
    }
    global_lock.slow_path_reasons |= ALWAYS_MUTEX;
}

void global_lock_use_bias(void)
{
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
        global_lock.slow_path_reasons &= ~ALWAYS_MUTEX;
}

bool global_lock_is_mutex(void)
{
    return global_lock.slow_path_reasons & ALWAYS_MUTEX;
}

bool global_lock_try_acquire(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    /* The first look spares the membarrier of revoke_bias when the answer would be no. */
    bool seems_free = global_lock_is_mutex() || !global_lock.application_is_inside;
    bool is_free = !global_lock_has_stopped_others() && seems_free && revoke_bias();
    if (is_free)
        global_lock_thread = (struct global_lock_thread){.depth = 1, .locked = true, .concurrent = true};
    else
        pthread_mutex_unlock(&mutex);
    return is_free;
}

static bool is_unlocked(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    bool is_free = global_lock_is_mutex() || !global_lock.application_is_inside;
    pthread_mutex_unlock(&mutex);
    return is_free;
}

bool global_lock_stop_others(long long timeout)
{
    is_stopping_thread = true;
    unsigned former_reasons = atomic_fetch_or(&global_lock.slow_path_reasons, OTHERS_STOPPED);
    if (!(former_reasons & ALWAYS_MUTEX))
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    int64_t start = clock_now();
    while (!global_lock_thread.depth && !is_unlocked()) {
        if (clock_now() - start > timeout)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = STOP_POLL_INTERVAL}, NULL);
    }
    return true;
}

bool global_lock_has_stopped_others(void)
{
    return atomic_load_explicit(&global_lock.slow_path_reasons, memory_order_acquire) & OTHERS_STOPPED;
}

void global_lock_park(void)
{
    global_lock_suspend();
    park();
}

void global_lock_park_if_stopped(void)
{
    if (unlikely(must_park()))
        global_lock_park();
}
