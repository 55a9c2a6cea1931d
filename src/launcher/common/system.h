/* What the front end and the agents both ask of Linux and libev. Only the main thread may call these. */
#pragma once

#include "base/compiler.h"
#include "base/resource_limit.h"

#include <ev.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Prints one line as mpiexec, and exits. For what goes wrong before any rank runs. */
PRINTF_LIKE(2) _Noreturn void system_fail(int status, const char *format, ...);
/* The same with status 1, for a system call that has failed: adds the text for errno, and the limit reached.
 */
PRINTF_LIKE(2) _Noreturn void system_fail_call(enum limit_request request, const char *format, ...);

/* Opens any of the three standard descriptors that is closed, raises the limits on descriptors and stack, and
 * turns SIGXFSZ into an error of the write. */
void system_prepare(void);
/* In a child that is about to exec: undoes the limits, the signal mask and the ignored signals, and has it
 * die with its parent. Safe after a fork in a process that has threads. */
void system_prepare_child(pid_t parent);
void system_start_loop(void);
/* Returns 0 if so many more descriptors can be opened, or else an errno value. */
int system_check_descriptors(int count);

/* (Re)starts a timer that fires once. */
void timer_arm(ev_timer *timer, void (*fired)(struct ev_loop *, ev_timer *, int), double seconds);
void io_watch(ev_io *watcher, void (*ready)(struct ev_loop *, ev_io *, int), int descriptor, int events);
/* Stops watching the descriptor and closes it. */
void io_close(ev_io *watcher);

static inline double to_seconds(int64_t nanoseconds)
{
    return (double)nanoseconds * 1e-9;
}

/* The absolute path of this program. */
const char *system_own_path(void);

/* Adopts the descendants whose parents die. Children that this process has already are not its business. */
void descendants_adopt(void);
/* Kills and reaps all the others. Returns the pid of one that outlasted the time, or 0. */
pid_t descendants_kill(double seconds);
