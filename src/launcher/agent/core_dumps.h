/* Keeps the ranks that are writing a core file from being killed. The front end is told when each begins and
 * ends, and does not finish the job in between. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Whether the child is dumping core and must not be killed. `*signal` is as for core_dump_is_running. The
 * dump is watched to its end, also if the child is freed before. */
bool core_dumps_protect(const struct local_rank *child, int *signal);
/* Kills the processes that are dumping, and protects none from now on. */
void core_dumps_kill_all(void);
