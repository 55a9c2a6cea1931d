/* Starts this host's ranks of a world. */
#pragma once

#include "launcher/agent/agent_state.h"
#include "launcher/common/string_list.h"

#include <stdbool.h>
#include <stdint.h>

/* The payload is that of AGENT_WORLD. A rank that cannot be started is reported as
 * TERMINATION_START_FAILURE. */
void rank_start_world(uint64_t id, struct machine_share share, const char *payload, size_t bytes,
                      const struct string_list *environment);
/* For link_server_listen: kills the newest rank that has not connected, and reports it as
 * TERMINATION_START_FAILURE for this error. False if there is none. */
bool rank_start_fail_newest_unlinked(int error);

/* Kills a rank whose library speaks another version of the link, and reports that it could not be started.
 * `pid` is the process that connected. If it were merely refused, it would run as a job of its own. */
void rank_start_fail_for_version(struct local_rank *child, pid_t pid);
