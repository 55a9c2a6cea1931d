/* Notices a rank that waits for a processor, since it is silent but has not failed. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Whether the child's service thread is waiting for its turn, or has just had it after a long wait. */
bool starvation_explains_silence(struct local_rank *child);
