/* The front end's part in a deterministic run. In any other run these do nothing of their own. Only its main
 * thread calls them. */
#pragma once

#include "launcher/common/host_list.h"

#include <stddef.h>

/* Checks the options. From here on the front end takes turns and its clock is virtual. Call before it starts
 * any process or thread. */
void deterministic_run_start(const struct host_list *hosts);
/* Once there is an event loop. */
void deterministic_run_watch(void);
/* Before the verdict is printed: writes the schedule. Returns the status, which a failure to do so changes.
 */
int deterministic_run_finish(int status);
/* Leaves the schedule, once the agents have exited or are about to be killed. */
void deterministic_run_stop(void);

/* For the policy, whose id of a new world is the same in every deterministic run. */
void deterministic_run_random_bytes(void *bytes, size_t count);
