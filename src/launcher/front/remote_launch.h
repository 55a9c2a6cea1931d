/* Starts an agent for each host: by a fork on this machine, elsewhere through srun, ssh or the user's
 * command. An agent on another machine connects back. */
#pragma once

#include "launcher/front/front_end.h"
#include "launcher/front/front_state.h"

/* Call before the loop or any thread is started. Sets `is_remote` and `is_in_tree` in each host. */
void remote_launch_start(struct host_list *hosts, agent_entry *run_agent);

/* Opens each stream when it can, and sends the host's setup. Tells the policy of each agent that connects or
 * is lost. */
void remote_launch_connect(agent_receiver *receiver);
/* Starts one more agent while the job runs, as add_host of struct job_driver. */
char *remote_launch_add(struct host_entry *host);
/* Gives the host up, and ends the command that started its agent, unless that serves other hosts too. */
void remote_launch_drop(struct agent_handle *agent);
/* After the loop: gives ssh and srun a moment to end by themselves, as their agents have. */
void remote_launch_await_launchers(void);
