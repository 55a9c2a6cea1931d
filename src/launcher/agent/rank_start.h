/* Starts this host's ranks of a world. */
#pragma once

#include "launcher/common/string_list.h"

#include <stdbool.h>
#include <stdint.h>

/* The payload is that of AGENT_LAUNCH. A rank that cannot be started is reported as
 * TERMINATION_START_FAILURE. */
void rank_start_world(uint64_t id, const char *payload, size_t bytes, const struct string_list *environment);
/* For link_server_listen: kills the newest rank that has not connected, and reports it as
 * TERMINATION_START_FAILURE for this error. False if there is none. */
bool rank_start_fail_newest_unlinked(int error);
