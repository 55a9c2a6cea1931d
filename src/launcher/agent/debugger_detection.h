/* Notices debuggers, since a rank that one holds is silent but has not failed. */
#pragma once

#include "launcher/agent/agent_state.h"

void debugger_detection_start(void);
/* Whether a debugger may explain the silence that the child is accused of. */
bool debugger_explains_silence(struct local_rank *child);
