/* The standard streams of the ranks on this host. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Makes the child's output streams, and gives it its three descriptors, which the caller closes. Returns 0 or
 * an errno value. */
int rank_stdio_open(struct local_rank *child, bool reads_input, int descriptors[3]);
/* Forwards all that the child has written. Its descendants may go on writing. */
void rank_stdio_drain(struct local_rank *child);
void rank_stdio_close_all(void);
void rank_stdio_add_credit(int bytes);
/* For rank 0. No bytes mean the end. */
void rank_stdio_write_input(const char *bytes, size_t count);
