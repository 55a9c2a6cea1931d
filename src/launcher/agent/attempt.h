/* The agent's part of a restart (spec/restart.md). Only the main thread may call this. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Makes the ranks that are started from now on those of the attempt after so many restarts. */
void attempt_begin(unsigned restart_count);
/* Call when no rank is left. Kills what they have left running, passes on its last output, and removes the
 * resources that they had registered. */
void attempt_clear(void);
