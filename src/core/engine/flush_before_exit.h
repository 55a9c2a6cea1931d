/* Keeps the termination of this process from losing what it has sent. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"

/* For a process that is about to exit: waits until the hosts of its live peers have all that it has sent, but
 * no longer than the timeout. */
void flush_to_peers(struct engine *engine, int64_t timeout);
/* Whether the process's host has all that has left this one for it. It moves no data. */
bool flush_is_acknowledged(const struct process *process);
/* Calls poll_before_exit of channel.h on each transport, and returns whether any is true. */
bool flush_poll_before_exit(struct engine *engine, bool tells_peers);
