/* Catches the signals that mpiexec forwards (base/job_signals.h), so that none of them ends one of mpiexec's
 * own processes. Only the main thread may call these, before it starts any other. */
#pragma once

#include <signal.h>

/* From here on they stay pending, also in this process's children. Returns which they are. */
sigset_t signal_watch_block(void);
/* Has the event loop call `on_signal` for each, including those that are pending. */
void signal_watch_start(void (*on_signal)(int signal));
