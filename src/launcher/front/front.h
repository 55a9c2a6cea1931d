/* The front end: reads the command line, starts the agents, decides how the job ends, and gives the verdict.
 */
#pragma once

#include "launcher/common/wire.h"

/* Runs in a forked child, and does not return. */
typedef void agent_entry(int socket, const struct wire_keys *keys);

/* Returns mpiexec's exit status. */
int front_run(int argc, char **argv, agent_entry *run_agent);
