/* The standard streams of the ranks on this host. */
#pragma once

#include "launcher/agent/state.h"

/* Makes the child's output streams, and gives it its three descriptors, which the caller closes. Returns 0 or
 * an errno value. */
int streams_open(struct child *child, bool reads_input, int descriptors[3]);
/* Forwards all that the child has written. Its descendants may go on writing. */
void streams_drain(struct child *child);
void streams_close_all(void);
void streams_add_credit(int bytes);
/* For rank 0. No bytes mean the end. */
void streams_give_input(const char *bytes, size_t count);
