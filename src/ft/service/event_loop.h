/* The loop of the service thread: descriptors to watch and timers. Any thread may call these, once
 * event_loop_open has returned. */
#pragma once

#include <stdint.h>

/* The caller owns it, zeroes all but `run`, and keeps it in place while it is watched or set. It runs on the
 * service thread, where no heartbeat is answered meanwhile, so it must be short. */
struct task {
    void (*run)(struct task *task);
    int descriptor;
    int64_t deadline;
    struct task *next;
};

/* Each returns 0 or an errno value. */
int event_loop_open(void);
int event_loop_start_thread(void);

/* Runs the task whenever the descriptor is readable or closed. Returns 0 or an errno value. Unwatch before
 * closing it; from another thread, one more run may be under way. */
int task_watch(struct task *task, int descriptor);
void task_unwatch(struct task *task);
/* Runs the task once when clock_now() reaches the deadline (0: at once). It replaces an earlier deadline, and
 * NEVER cancels. */
void task_schedule(struct task *task, int64_t deadline);
/* Runs the task once, soon. This is async-signal-safe. Do not call it again for a task that has yet to run,
 * or for one that task_schedule has set. */
void task_schedule_from_signal(struct task *task);
