/* To Slurm, an agent is a task and its ranks are not. This gives a rank the variables and the CPUs that
 * srun would give it as a task of its own. Only the main thread may call these. */
#pragma once

#include "launcher/common/binding_policy.h"
#include "launcher/common/string_list.h"

/* Does nothing outside a Slurm job. */
void slurm_task_describe(struct string_list *environment, unsigned rank, unsigned size, unsigned local_rank);
/* Makes the policy give each rank the CPUs of --cpus-per-task, on a host where the agent may use that many
 * cores and hardware threads. */
void slurm_task_bind(struct binding_policy *policy, unsigned cores, unsigned hwthreads);
