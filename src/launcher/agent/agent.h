/* The agent: starts, monitors and terminates the ranks of one host, as the front end tells it. When the front
 * end is gone it terminates them by itself. */
#pragma once

#include "launcher/common/message_stream.h"

/* In a fork of the front end. It has either a socket to that, or a bootstrap with which to join the tree. */
_Noreturn void agent_run(int socket, const struct agent_bootstrap *bootstrap);
/* On another machine: reads the bootstrap from standard input, connects, and runs. */
_Noreturn void agent_run_remote(void);
