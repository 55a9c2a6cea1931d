/* The revocations that the agent has lately passed on. After a failure all ranks revoke at about the same
 * time, and each needs to be told only once. Only the main thread may call this. */
#pragma once

#include "launcher/agent/agent_state.h"

/* False if a rank of the same world and program has just revoked the context too. */
bool recent_revocations_add(const struct local_rank *author, uint64_t context);
