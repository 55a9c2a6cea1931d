/* The scheduler of a deterministic run. Of all the threads of mpiexec, its agents and the ranks, one has the
 * turn and runs, and the others sleep. A thread passes the turn on only here, so the order of everything that
 * they do to each other depends on no real clock.
 *
 * mpiexec's threads go first, and take no time. Of the ranks' threads the one that has been due longest is
 * next. If none is due, the virtual time jumps to the soonest.
 *
 * Call with the turn, except where a function says otherwise. */
#pragma once

#include "base/compiler.h"
#include "base/deterministic/shared_state.h"

/* The supervisor (launcher/deterministic/supervisor.h) has the turn when a process has exited. */
enum { HOLDER_SUPERVISOR = -1 };

/* NULL in a thread that takes no turns, such as one that the application has started. */
extern THREAD_LOCAL struct scheduled_thread *own_thread;

/* Each may be NULL or 0. */
extern struct turn_hooks {
    /* Runs when a thread that has done something is about to wait. */
    void (*before_waiting)(void);
    /* Runs in the main thread every few milliseconds of real time, while it does not have the turn. */
    void (*while_waiting)(void);
    /* The library's own timers send it at real times, so it must end no wait. */
    int sampling_signal;
} turn_hooks;

static inline int64_t turn_now(void)
{
    return atomic_load_explicit(&shared_state->now, memory_order_relaxed);
}

/* The time so long from now. It may be NEVER. */
int64_t turn_time_after(int64_t duration);

struct turn_wait {
    int64_t deadline;
    unsigned wake_reasons; /* with WAKE_ON_SIGNAL, a signal's handler ends the wait */
    /* Optional. It is asked first, and after each wake-up. When it says no, it must have changed nothing that
     * others can see, and may lower `*look_again`. */
    bool (*is_over)(void *subject, int64_t *look_again);
    void *subject;
};

enum turn_result { TURN_OVER, TURN_TIMED_OUT, TURN_INTERRUPTED };

enum turn_result turn_wait(struct turn_wait wait);
/* With 0, it lets those run that are due. */
void turn_sleep(int64_t duration);
/* Moves the time on for work that this thread has done, and gives way if it has had the turn for long. */
void turn_spend(int64_t duration);
/* Lets mpiexec's threads run, and the supervisor if it wants to, and goes on before any other. */
void turn_let_launcher_run(void);
/* The new process runs until it waits or exits. */
void turn_let_child_run(struct scheduled_process *child, pid_t pid);

/* Has those threads of the process look again by this time that wait for one of the reasons. */
void turn_wake(struct scheduled_process *process, unsigned reasons, int64_t time);
void turn_wake_thread(struct scheduled_thread *thread, unsigned reasons, int64_t time);
void turn_wake_event_loop(struct scheduled_process *process);

/* For turn_hooks.while_waiting, in a job that is to end: takes the turn from a rank that keeps it in the
 * application's code. That code runs on, until it calls MPI or sleeps. False if the rank is somewhere else.
 */
bool turn_revoke(struct scheduled_process *rank);

/* For a thread that is about to be started. It is due now. */
struct scheduled_thread *turn_add_thread(void);
/* Call without the turn, in a new thread or process. Returns with it. */
void turn_enter(struct scheduled_thread *thread);
/* For a thread that ends. */
void turn_leave(void);

/* For the supervisor, which is no scheduled thread: passes the turn to the next, or to this one. */
void turn_pass(void);
void turn_pass_to(struct scheduled_process *process, struct scheduled_thread *thread);
/* False if the process no longer has it. */
bool turn_take_from(const struct scheduled_process *exited);
/* The process whose thread has the turn, or NULL. It may be called without the turn. */
struct scheduled_process *turn_holder(void);
