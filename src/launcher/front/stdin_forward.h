/* Forwards mpiexec's standard input to rank 0, where that cannot read it by itself. Only the main thread may
 * call this. */
#pragma once

#include "launcher/front/front_state.h"

/* Call before any rank is started. */
void stdin_forward_note_position(void);
/* For a restart: stops forwarding, and goes back to that position if the input is a file. */
void stdin_forward_rewind(void);
/* Sends the next chunk to the agent, when there is one. Call it again when the agent has taken that. */
void stdin_forward_next(struct agent_handle *agent);
