/* The standard streams of the ranks on this host; rank_input.h has their input. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Call once the agent has its setup. */
void rank_stdio_start(void);
/* Makes the child's streams, and gives it its three descriptors, which the caller closes. Returns 0 or an
 * errno value. */
int rank_stdio_open(struct local_rank *child, int descriptors[3]);
/* Forwards all that the child has written. Its descendants may go on writing. */
void rank_stdio_drain(struct local_rank *child);
/* Passes on whole lines, as if the rank had written them to its standard error. */
void rank_stdio_print_error(struct process_id rank, const char *lines, size_t bytes);
void rank_stdio_close_all(void);
/* Forwards what every stream holds, in a fixed order and whatever the credit. */
void rank_stdio_read_all(void);
/* The payload is that of AGENT_RESIZE. */
void rank_stdio_resize(const char *payload, size_t bytes);
