/* Runs mpiexec's own program as a step of its Slurm job. Only the main thread may call these. */
#pragma once

#include "launcher/common/string_list.h"

/* Runs it with this option on the node. The three descriptors become the standard ones of srun, and -1 stands
 * for /dev/null. Returns a pidfd of srun, which stays this module's, or -1 with errno set. */
int srun_start(const char *node, const char *option, const int descriptors[3]);
/* The same as one step with a task on each node, all of which get the standard input. Several nodes must be
 * of one component of the job. The step goes on when it loses a task or a node. */
int srun_start_on_nodes(const struct string_list *nodes, const char *option, const int descriptors[3]);

/* Kills every srun that still runs, and waits for that. They are no descendants of this process. */
void srun_kill_all(void);
