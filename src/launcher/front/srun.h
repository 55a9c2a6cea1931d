/* Runs mpiexec's own program as a step of its Slurm job. Only the main thread may call these. */
#pragma once

/* Runs it with this option on the node. The three descriptors become the standard ones of srun, and -1 stands
 * for /dev/null. Returns a pidfd of srun, which stays this module's, or -1 with errno set. Call before any
 * thread is started. */
int srun_start(const char *node, const char *option, const int descriptors[3]);

/* Kills every srun that still runs, and waits for that. They are no descendants of this process. */
void srun_kill_all(void);
