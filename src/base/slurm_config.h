/* What Slurm's configuration says about the job of this process. Any thread may call these. */
#pragma once

#include <stdbool.h>

/* Whether this process runs in a Slurm allocation. */
bool slurm_is_present(void);

/* The seconds from Slurm's SIGTERM to its SIGKILL. 0 outside Slurm, or if slurm.conf cannot be read. */
int slurm_kill_wait(void);
