/* srun answers SIGTERM, SIGHUP and SIGQUIT with SIGKILL to its whole step, whatever its signal mask. A
 * cancellation that signals every process of the batch script's cgroup would so leave the ranks no grace.
 * srun blocks its signals and takes them in one thread, so they stay pending while that thread is stopped.
 * Only the main thread may call these. */
#pragma once

#include <sys/types.h>

void srun_signals_add(pid_t srun);
/* Stops that thread in each srun, with ptrace. Call when their steps have started. An srun that cannot be
 * traced, or has no such thread, is left as it is. */
void srun_signals_hold(void);
/* srun cannot exit before this, or before mpiexec has died. */
void srun_signals_release(void);
