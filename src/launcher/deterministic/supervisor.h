/* The one process of a deterministic run that takes no turns. A process that exits cannot pass the turn on,
 * so the supervisor does: once the kernel has closed that process's descriptors and told its parent. It
 * outlives a front end that is killed, until the agents have ended the job. Only the front end's main thread
 * calls these.
 */
#pragma once

#include <stdbool.h>

/* False, with errno set, if it cannot be forked. */
bool supervisor_start(void);
bool supervisor_is_running(void);
void supervisor_stop(void);
