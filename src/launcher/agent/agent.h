/* The agent: starts, monitors and terminates the ranks of one host, as the front end tells it. When the front
 * end is gone it terminates them by itself. */
#pragma once

#include "launcher/common/message_stream.h"

/* `keys` is NULL for an agent that the front end has forked. */
_Noreturn void agent_run(int socket, const struct message_stream_keys *keys);
/* On another machine: reads the bootstrap from standard input, connects, and runs. */
_Noreturn void agent_run_remote(void);
