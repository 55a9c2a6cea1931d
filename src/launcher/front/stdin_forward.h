/* Forwards mpiexec's standard input to the ranks that --stdin names, where they cannot read it by themselves.
 * Only the main thread may call these. */
#pragma once

#include "launcher/front/front_state.h"

/* Call before any rank is started. */
void stdin_forward_note_position(void);
/* For a restart: stops forwarding, and goes back to that position if the input is a file. */
void stdin_forward_rewind(void);
/* Whether such a rank on this agent's host reads mpiexec's standard input by itself. */
bool stdin_forward_is_inherited(const struct agent_handle *agent);
/* Call when the first world has been launched. */
void stdin_forward_start(const struct world *world);
/* For AGENT_INPUT_TAKEN, and for a host that is lost. The next chunk is read when every agent has answered.
 */
void stdin_forward_on_answer(const struct agent_handle *agent, bool wants_more);
