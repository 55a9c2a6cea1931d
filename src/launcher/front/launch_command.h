/* The command that reaches other hosts: --launcher, or else the scheduler's, or ssh. Only the main thread may
 * call these. */
#pragma once

#include "launcher/common/host_list.h"

/* Whether it is exactly this word, such as "srun" or "fork". */
bool launch_command_is(const char *word);
/* Whether its program is ssh, with whatever path and options. */
bool launch_command_runs_ssh(void);
/* The words that start the host's agent, other than through srun. The caller clears them. */
struct string_list launch_command_words(const struct host_entry *host);
