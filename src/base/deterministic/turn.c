#include "base/deterministic/turn.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/notice.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

/* How long a thread that never waits keeps the turn, if another is due. */
#define TURN_LENGTH (100 * MICROSECOND)
#define WHILE_WAITING_INTERVAL (5 * MILLISECOND)
/* A thread that is due since then is next among the ranks'. */
#define BEFORE_ALL_OTHERS 0

THREAD_LOCAL struct scheduled_thread *own_thread;
struct turn_hooks turn_hooks;

static int32_t number_of(const struct scheduled_process *process, const struct scheduled_thread *thread)
{
    return (int32_t)(process_index_of(process) * SCHEDULED_THREAD_LIMIT + (thread - process->threads));
}

static void set_time(int64_t time)
{
    atomic_store_explicit(&shared_state->now, time, memory_order_relaxed);
}

int64_t turn_time_after(int64_t duration)
{
    return duration == NEVER ? NEVER : turn_now() + duration;
}

struct scheduled_process *turn_holder(void)
{
    int32_t holder = shared_state->holder;
    return holder == HOLDER_SUPERVISOR ? NULL : &shared_state->processes[holder / SCHEDULED_THREAD_LIMIT];
}

bool turn_take_from(const struct scheduled_process *exited)
{
    int32_t holder = shared_state->holder;
    return holder / SCHEDULED_THREAD_LIMIT == (int32_t)process_index_of(exited) &&
           atomic_compare_exchange_strong(&shared_state->holder, &holder, HOLDER_SUPERVISOR);
}

void turn_wake_thread(struct scheduled_thread *thread, unsigned reasons, int64_t time)
{
    if (thread->wake_reasons & reasons && time < thread->due)
        thread->due = time;
}

void turn_wake(struct scheduled_process *process, unsigned reasons, int64_t time)
{
    for (uint32_t i = 0; i < process->thread_count; i++)
        turn_wake_thread(&process->threads[i], reasons, time);
}

void turn_wake_event_loop(struct scheduled_process *process)
{
    process->must_run_event_loop = true;
    turn_wake(process, WAKE_ON_DESCRIPTOR, turn_now());
}

void turn_pass_to(struct scheduled_process *process, struct scheduled_thread *thread)
{
    if (thread->due > turn_now())
        set_time(thread->due);
    shared_state->turn_end = turn_now() + TURN_LENGTH;
    if (shared_state->holder == number_of(process, thread))
        return;
    shared_state->turn_count++;
    shared_state->holder = number_of(process, thread);
    thread->wakeups++;
    libc.syscall(SYS_futex, &thread->wakeups, FUTEX_WAKE, INT32_MAX, NULL);
}

static void pass_to_supervisor(void)
{
    if (atomic_exchange(&shared_state->holder, HOLDER_SUPERVISOR) != HOLDER_SUPERVISOR)
        libc.kill(shared_state->supervisor_pid, SIGUSR1);
}

void turn_pass(void)
{
    if (shared_state->supervisor_wants_turn) {
        pass_to_supervisor();
        return;
    }
    int64_t now = turn_now();
    /* This comes at real times. It changes nothing unless something has really come from outside. */
    if (atomic_exchange(&shared_state->front_end_wants_turn, false))
        turn_wake(&shared_state->processes[0], WAKE_ON_DESCRIPTOR, now);
    struct scheduled_process *next_process = NULL;
    struct scheduled_thread *next = NULL;
    for (uint32_t i = 0; i < shared_state->live_count; i++) {
        struct scheduled_process *process = live_process(i);
        for (uint32_t j = 0; j < process->thread_count && !process->is_stopped; j++) {
            struct scheduled_thread *thread = &process->threads[j];
            if (!thread->is_used || thread->due == NEVER)
                continue;
            if (!process->is_rank && thread->due <= now) {
                turn_pass_to(process, thread);
                return;
            }
            if (!next || thread->due < next->due) {
                next_process = process;
                next = thread;
            }
        }
    }
    if (next)
        turn_pass_to(next_process, next);
    else
        pass_to_supervisor();
}

static void await_turn(void)
{
    bool is_watchful = turn_hooks.while_waiting && own_thread == &own_process->threads[0];
    static int64_t next_look;
    struct timespec interval = timespec_of(WHILE_WAITING_INTERVAL);
    int32_t number = number_of(own_process, own_thread);
    for (uint32_t wakeups = own_thread->wakeups; shared_state->holder != number;
         wakeups = own_thread->wakeups) {
        libc.syscall(SYS_futex, &own_thread->wakeups, FUTEX_WAIT, wakeups, is_watchful ? &interval : NULL);
        if (is_watchful && libc_real_time() >= next_look) {
            next_look = libc_real_time() + WHILE_WAITING_INTERVAL;
            turn_hooks.while_waiting();
        }
    }
    own_thread->wake_reasons = 0;
    shared_state_follow_growth();
}

/* A thread that has only looked at its condition wakes nobody, or two such would wake each other for ever. */
static void announce_work(void)
{
    int64_t now = turn_now();
    turn_wake(own_process, WAKE_ON_SIBLING, now);
    for (uint32_t i = 0; i < shared_state->live_count; i++)
        turn_wake(live_process(i), WAKE_ON_ANYONE, now);
    if (turn_hooks.before_waiting)
        turn_hooks.before_waiting();
}

/* A handler must not run, nor a signal kill the rank, while another thread has the turn. The library's own
 * threads and mpiexec's have the signals that matter blocked anyway. */
static bool takes_signals(void)
{
    return own_process->is_rank && own_thread == &own_process->threads[0];
}

static void block_signals(sigset_t *former)
{
    sigset_t all;
    sigfillset(&all);
    if (takes_signals())
        pthread_sigmask(SIG_SETMASK, &all, former);
}

static void restore_signals(const sigset_t *former)
{
    if (takes_signals())
        pthread_sigmask(SIG_SETMASK, former, NULL);
}

/* Returns whether a handler has run. */
static bool deliver_signals(const sigset_t *mask)
{
    if (!takes_signals())
        return false;
    own_process->is_signalled = false;
    sigset_t blocked = *mask;
    if (turn_hooks.sampling_signal)
        sigaddset(&blocked, turn_hooks.sampling_signal);
    return libc.ppoll(NULL, 0, &(struct timespec){0}, &blocked) < 0;
}

static void wait_until_due(int64_t due, unsigned wake_reasons)
{
    own_thread->due = due;
    own_thread->wake_reasons = (uint8_t)wake_reasons;
    turn_pass();
    await_turn();
}

static bool has_ended(const struct turn_wait *wait, int64_t *due, enum turn_result *result)
{
    *due = wait->deadline;
    *result = wait->is_over && wait->is_over(wait->subject, due) ? TURN_OVER : TURN_TIMED_OUT;
    return *result == TURN_OVER || turn_now() >= wait->deadline;
}

enum turn_result turn_wait(struct turn_wait wait)
{
    enum turn_result result;
    int64_t due;
    if (has_ended(&wait, &due, &result))
        return result;
    sigset_t mask;
    block_signals(&mask);
    announce_work();
    do {
        wait_until_due(due, wait.wake_reasons | WAKE_ON_SIGNAL);
        bool is_interruptible = wait.wake_reasons & WAKE_ON_SIGNAL;
        bool may_have_signal = own_process->is_signalled || (is_interruptible && !wait.is_over);
        if (may_have_signal && deliver_signals(&mask) && is_interruptible) {
            result = TURN_INTERRUPTED;
            break;
        }
    } while (!has_ended(&wait, &due, &result));
    int error = errno;
    restore_signals(&mask);
    errno = error;
    return result;
}

static void give_way(int64_t due)
{
    int error = errno;
    sigset_t mask;
    block_signals(&mask);
    announce_work();
    wait_until_due(due, 0);
    restore_signals(&mask);
    errno = error;
}

void turn_sleep(int64_t duration)
{
    if (duration > 0)
        turn_wait((struct turn_wait){.deadline = turn_time_after(duration)});
    else
        give_way(turn_now());
}

void turn_spend(int64_t duration)
{
    set_time(turn_now() + duration);
    if (turn_now() >= shared_state->turn_end)
        give_way(turn_now());
}

void turn_let_launcher_run(void)
{
    int64_t turn_end = shared_state->turn_end;
    give_way(BEFORE_ALL_OTHERS);
    shared_state->turn_end = turn_end;
}

void turn_let_child_run(struct scheduled_process *child, pid_t pid)
{
    child->pid = pid;
    own_thread->due = turn_now();
    turn_pass_to(child, &child->threads[0]);
    libc.kill(shared_state->supervisor_pid, SIGUSR1);
    await_turn();
}

bool turn_revoke(struct scheduled_process *rank)
{
    pid_t none = 0;
    int32_t number = number_of(rank, &rank->threads[0]);
    if (shared_state->holder != number ||
        !atomic_compare_exchange_strong(&rank->entered_thread, &none, TURN_REVOKED))
        return false;
    /* If it has just exited, the supervisor has the turn already. */
    if (!atomic_compare_exchange_strong(&shared_state->holder, &number, number_of(own_process, own_thread)))
        return true;
    rank->threads[0].due = NEVER;
    rank->threads[0].wake_reasons = 0;
    turn_wake_event_loop(&shared_state->processes[rank->parent]); /* for what it has written */
    return true;
}

struct scheduled_thread *turn_add_thread(void)
{
    uint32_t index = 1;
    while (index < own_process->thread_count && own_process->threads[index].is_used)
        index++;
    if (index == SCHEDULED_THREAD_LIMIT)
        notice_refuse("run more than %d of Exeunt's threads in %s", SCHEDULED_THREAD_LIMIT,
                      notice_name_of(own_process).text);
    if (index == own_process->thread_count)
        own_process->thread_count++;
    struct scheduled_thread *thread = &own_process->threads[index];
    thread->is_used = true;
    thread->wake_reasons = 0;
    thread->due = turn_now();
    return thread;
}

void turn_enter(struct scheduled_thread *thread)
{
    own_thread = thread;
    await_turn();
}

void turn_leave(void)
{
    announce_work();
    own_thread->is_used = false;
    own_thread = NULL;
    turn_pass();
}
