/* The agent: starts, watches and ends the ranks of one host, as the front end tells it. When the front end is
 * gone it ends them by itself. */
#pragma once

#include "launcher/common/wire.h"

/* `keys` is NULL for an agent that the front end has forked. */
_Noreturn void agent_run(int socket, const struct wire_keys *keys);
/* On another machine: reads the summons from standard input, connects, and runs. */
_Noreturn void agent_answer_summons(void);
