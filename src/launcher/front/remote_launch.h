/* Starts an agent for each host: by a fork on this machine, elsewhere through srun, ssh or the user's
 * command. An agent on another machine connects back. */
#pragma once

#include "launcher/front/front.h"
#include "launcher/front/job.h"

/* Call before the loop or any thread is started. */
void remote_launch_start(agent_entry *run_agent);

struct remote_launch_handlers {
    wire_receiver *received;
    void (*lost)(struct host *host, const char *why);
};
/* Opens each wire when it can, and sends the host's setup. `input_host` is that of rank 0. */
void remote_launch_connect(const struct remote_launch_handlers *handlers, const struct host *input_host);
/* Whether rank 0 reads mpiexec's standard input by itself. */
bool remote_launch_shares_input(const struct host *input_host);
/* Gives the host up, and ends the command that started its agent. */
void remote_launch_drop(struct host *host);
/* After the loop: gives ssh and srun a moment to end by themselves, as their agents have. */
void remote_launch_await_launchers(void);
