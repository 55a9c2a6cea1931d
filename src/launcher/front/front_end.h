/* The front end: reads the command line, starts the agents, and does the I/O of the policy.
 */
#pragma once

#include "launcher/common/message_stream.h"

/* Runs in a forked child, and does not return. The bootstrap is NULL unless it takes the socket's place. */
typedef void agent_entry(int socket, const struct agent_bootstrap *bootstrap);

/* Returns mpiexec's exit status. */
int front_end_run(int argc, char **argv, agent_entry *run_agent);
