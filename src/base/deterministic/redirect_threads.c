#include "base/deterministic/redirect_threads.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/redirect_signals.h"
#include "base/deterministic/turn.h"
#include "base/memory.h"
#include "base/process_handle.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

struct thread_start {
    void *(*run)(void *);
    void *argument;
    struct scheduled_thread *thread;
};

static void *run_in_turns(void *given)
{
    struct thread_start start = *(struct thread_start *)given;
    turn_enter(start.thread);
    free(given);
    void *result = start.run(start.argument);
    if (own_thread)
        turn_leave();
    return result;
}

static int scheduled_pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*run)(void *),
                                    void *argument)
{
    if (!own_thread)
        return libc.pthread_create(handle, attributes, run, argument);
    struct thread_start *start =
        memory_copy(&(struct thread_start){run, argument, turn_add_thread()}, sizeof *start);
    int error = libc.pthread_create(handle, attributes, run_in_turns, start);
    if (error) {
        start->thread->is_used = false;
        free(start);
    }
    return error;
}

/* The child runs first, since its parent may wait for it in a call that is not redirected. */
static pid_t scheduled_fork(void)
{
    if (!own_thread || own_process->is_rank)
        return libc.fork();
    struct scheduled_process *child = shared_state_add_process();
    pid_t pid = libc.fork();
    if (pid < 0) {
        shared_state_remove_process(child);
    } else if (pid > 0) {
        turn_let_child_run(child, pid);
    } else {
        own_process = child;
        turn_hooks = (struct turn_hooks){0};
        turn_enter(&child->threads[0]);
    }
    return pid;
}

static void wait_for_sibling(bool (*is_over)(void *subject, int64_t *look_again), void *subject)
{
    turn_wait((struct turn_wait){NEVER, WAKE_ON_SIBLING, is_over, subject});
}

static bool has_taken_mutex(void *mutex, int64_t *look_again)
{
    if (pthread_mutex_trylock(mutex) == 0)
        return true;
    /* A thread of the application may have it, which takes no turns and wakes nobody. */
    *look_again = turn_time_after(SECOND);
    return false;
}

static int scheduled_mutex_lock(pthread_mutex_t *mutex)
{
    if (!own_thread)
        return libc.pthread_mutex_lock(mutex);
    wait_for_sibling(has_taken_mutex, mutex);
    return 0;
}

/* All conditions of a process share it, since a waiter may be woken for nothing. */
static _Atomic unsigned condition_signals;

static bool has_condition_signal(void *signals_before, UNUSED int64_t *look_again)
{
    return condition_signals != *(unsigned *)signals_before;
}

static int scheduled_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    if (!own_thread)
        return libc.pthread_cond_wait(condition, mutex);
    unsigned signals_before = condition_signals;
    pthread_mutex_unlock(mutex);
    wait_for_sibling(has_condition_signal, &signals_before);
    return scheduled_mutex_lock(mutex);
}

static int scheduled_cond_broadcast(pthread_cond_t *condition)
{
    condition_signals++;
    return libc.pthread_cond_broadcast(condition);
}

static bool has_taken_semaphore(void *semaphore, UNUSED int64_t *look_again)
{
    return sem_trywait(semaphore) == 0;
}

static int scheduled_sem_wait(sem_t *semaphore)
{
    if (!own_thread)
        return libc.sem_wait(semaphore);
    wait_for_sibling(has_taken_semaphore, semaphore);
    return 0;
}

struct futex_wait {
    const _Atomic uint32_t *word;
    uint32_t value;
};

static bool has_futex_changed(void *subject, UNUSED int64_t *look_again)
{
    const struct futex_wait *wait = subject;
    return *wait->word != wait->value;
}

static long wait_on_futex(struct futex_wait wait, bool is_private, const struct timespec *timeout)
{
    if (turn_wait((struct turn_wait){turn_time_after(nanoseconds_of(timeout)),
                                     is_private ? WAKE_ON_SIBLING : WAKE_ON_ANYONE, has_futex_changed,
                                     &wait}) == TURN_OVER)
        return 0;
    errno = ETIMEDOUT;
    return -1;
}

/* Like the C library's, it reads six arguments whatever the call has. */
__attribute__((no_sanitize_address)) static long scheduled_syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < array_length(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (own_thread && number == SYS_futex && ((int)words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT)
        return wait_on_futex((struct futex_wait){(const _Atomic uint32_t *)words[0], (uint32_t)words[2]},
                             words[1] & FUTEX_PRIVATE_FLAG, (const struct timespec *)words[3]);
    if (own_thread && number == SYSCALL_PIDFD_SEND_SIGNAL)
        return scheduled_pidfd_signal((int)words[0], (int)words[1]);
    if (own_thread && number == SYS_exit && own_thread != &own_process->threads[0])
        turn_leave();
    return libc.syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

bool redirect_threads(const void *address)
{
    const struct got_patch table[] = {
        REDIRECTION(pthread_create, scheduled_pthread_create),
        REDIRECTION(fork, scheduled_fork),
        REDIRECTION(pthread_mutex_lock, scheduled_mutex_lock),
        REDIRECTION(pthread_cond_wait, scheduled_cond_wait),
        REDIRECTION(pthread_cond_signal, scheduled_cond_broadcast),
        REDIRECTION(pthread_cond_broadcast, scheduled_cond_broadcast),
        REDIRECTION(sem_wait, scheduled_sem_wait),
        REDIRECTION(syscall, scheduled_syscall),
    };
    return got_patch_replace_all(address, table, array_length(table));
}
