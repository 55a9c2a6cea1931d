/* Asks Linux whether anything in this process could run the application's code: a thread, a timer or a
 * debugger. Where it cannot tell, the answer is yes. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Whether an alarm, an interval timer or a POSIX timer is set. */
bool process_has_pending_timer(void);
bool process_is_debugged(void);

/* Whether each thread sleeps until another thread of this process wakes it, as the idle workers of OpenMP do.
 * The library's own threads are left out, and so are those that `is_exempt`. If two calls give the same
 * `*switch_count`, none of the threads has run in between. */
bool process_threads_are_parked(bool (*is_exempt)(pid_t thread), uint64_t *switch_count);
