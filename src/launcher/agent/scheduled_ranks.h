/* What an agent does for its ranks in a deterministic run. In any other run these do nothing of their own.
 * Only the agent's main thread calls them. */
#pragma once

#include "launcher/agent/agent_state.h"
#include "launcher/common/string_list.h"

/* `take_output` is to read all that the ranks have written. It runs first in each round of the event loop. */
void scheduled_ranks_start(void (*take_output)(void));

/* Around the start of a rank. It then runs until it waits or exits. `pid` is not positive if there is none.
 */
void scheduled_ranks_prepare(const struct local_rank *child, struct string_list *environment);
void scheduled_ranks_run(pid_t pid);

/* A rank that filled the pipe of its output would keep the turn for ever, since the agent needs that to read.
 * So the agent empties the pipes into memory while it waits, and reading takes from there first. */
void scheduled_output_add(int descriptor);
void scheduled_output_remove(int descriptor);
/* As read. */
ssize_t scheduled_output_read(int descriptor, char *bytes, size_t room);
