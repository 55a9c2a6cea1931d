/* Both ends of the command that starts an agent which connects back. Only the main thread may call these. */
#pragma once

#include "launcher/common/agent_protocol.h"
#include "launcher/common/string_list.h"

#include <sys/types.h>

/* The bootstrap holds the keys, so it goes through standard input. Returns that, or -1 with errno set. */
int agent_command_make_input(const struct agent_bootstrap *bootstrap);
/* Runs the words in a session of their own, with that input. What they print goes to the descriptor `output`.
 * Returns their pid, or -1 with errno set. */
pid_t agent_command_start(const struct string_list *words, const struct agent_bootstrap *bootstrap,
                          int output);

/* In the agent. These two exit if they cannot. */
void agent_command_read_bootstrap(struct agent_bootstrap *bootstrap);
/* Returns a connection to the front end, on which nothing has been sent. If the bootstrap says so, it returns
 * in a new process that has left the command, which ends. */
int agent_command_connect(const struct agent_bootstrap *bootstrap);
