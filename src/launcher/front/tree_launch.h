/* Decides who starts the agent of each host under --tree-launch. The front end starts as many as the fan-out,
 * and each agent that is ready as many more. Once an agent has failed to start one, or is slow to, the front
 * end starts that one and all that are left, a fan-out at a time. Only the main thread may call these. */
#pragma once

#include "launcher/front/front_state.h"

/* Starts the agent with a new bootstrap: by a command of the front end's own, or else through `starter`. */
typedef void agent_starter(struct agent_handle *agent, const struct agent_handle *starter);

/* For the listed hosts that are remote. Call once the policy has started. */
void tree_launch_begin(agent_starter *start);
/* These do nothing before that. */
void tree_launch_on_ready(const struct agent_handle *agent);
void tree_launch_on_not_started(uint32_t host);
void tree_launch_on_command_ended(void);
