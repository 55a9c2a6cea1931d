/* The embedded PMIx server, for programs and tools that speak PMIx: it gives them the job's layout, fences
 * with data, and PMIx_Abort. Exeunt's own ranks use the link, whose exchange survives deaths. */
#pragma once

#include "launcher/agent/state.h"

/* Returns NULL, or why it failed, which the caller frees. On a host with no network interface up there is no
 * server, and the rest does nothing. */
char *pmix_host_start(void);
void pmix_host_add_world(struct local_world *world);
void pmix_host_remove_world(const struct local_world *world);
/* Adds the variables by which the child finds the server. */
void pmix_host_add_child(const struct child *child, struct strings *environment);
void pmix_host_finish_fence(uint64_t world, bool succeeded, const char *data, size_t bytes);
