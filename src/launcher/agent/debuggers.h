/* Notices debuggers, since a rank that one holds is silent but has not failed. */
#pragma once

#include "launcher/agent/state.h"

void debuggers_start_looking(void);
/* Whether a debugger may explain the silence that the child is accused of. */
bool debuggers_excuse(struct child *child);
