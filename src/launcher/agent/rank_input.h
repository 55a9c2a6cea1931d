/* The standard input of the ranks on this host. Only the main thread may call these. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Returns the child's descriptor, which the caller closes, or -1 with errno set. */
int rank_input_open(const struct local_rank *child);
/* The payload of AGENT_INPUT. */
void rank_input_write(const char *bytes, size_t count);
/* Drops what has not been read. */
void rank_input_close_all(void);
