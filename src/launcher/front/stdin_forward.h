/* Forwards mpiexec's standard input to rank 0, where that cannot read it by itself. Only the main thread may
 * call this. */
#pragma once

#include "launcher/front/front_state.h"

/* Sends the next chunk to the agent, when there is one. Call it again when the agent has taken that. */
void stdin_forward_next(struct agent_handle *agent);
