/* Tells the agents what the ranks' standard streams are to be. Only the main thread may call these. */
#pragma once

#include "launcher/front/front_state.h"

struct stdio_setup stdio_control_setup(const struct agent_handle *agent);
/* From now on the ranks' terminals follow the size of mpiexec's. */
void stdio_control_follow_window(void);
