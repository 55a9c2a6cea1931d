/* How the engine fails the transfers that an event makes hopeless. Call with the global lock held. */
#pragma once

#include "core/engine/peer.h"

/* Fails all that need the process, whose state is set and whose lanes are closed. */
void transfers_fail_process(struct process *process);
/* Closes the lane's channel. Its transfers go on waiting, for the news of the peer's end. */
void transfers_leave_lane(struct lane *lane);
