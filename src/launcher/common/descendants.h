/* Makes sure that no process which mpiexec or a rank has started outlives the job. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Adopts the descendants whose parents die. Children that this process has already are not its business. */
void descendants_adopt(void);
/* Nor is this child, until descendants_spare_none. */
void descendants_spare(pid_t child);
void descendants_spare_none(void);
/* Kills and reaps all the others. Returns the pid of one that outlasted the timeout, or 0. */
pid_t descendants_kill(int64_t timeout);
