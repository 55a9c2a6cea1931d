/* Tells an agent how to bind its ranks. Only the main thread may call this. */
#pragma once

#include "launcher/front/front_state.h"

/* Sends AGENT_BINDING, unless the job has no use for it. */
void agent_binding_send(struct agent_handle *agent);
