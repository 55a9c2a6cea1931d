/* The variables that tell a rank, and the wrapper that starts it, which rank it is. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Sets ours and those of other launchers, and removes what an outer launcher has left for its own rank. */
void rank_variables_set(struct string_list *environment, const struct local_rank *child, unsigned local_rank);
