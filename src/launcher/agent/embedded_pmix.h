/* The embedded PMIx server, for programs that speak PMIx, such as those of Open MPI: it gives them the job's
 * layout, fences with data, and PMIx_Abort. PMIx_Init and PMIx_Finalize count as MPI_Init and MPI_Finalize.
 * Exeunt's own ranks use the link, whose exchange survives deaths. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Returns NULL, or why it failed, which the caller frees. On a host with no network interface up there is no
 * server, and the rest does nothing. */
char *embedded_pmix_start(void);
void embedded_pmix_add_world(struct local_world *world, const struct launch_plan *plan);
void embedded_pmix_remove_world(const struct local_world *world);
/* Adds the variables by which the child finds the server. */
void embedded_pmix_add_child(const struct local_rank *child, struct string_list *environment);
/* Call before the exit is reported, which must follow all that the child has told the server. */
void embedded_pmix_on_exit(struct local_rank *child, struct exit_report report);
void embedded_pmix_finish_fence(uint64_t world, bool succeeded, const char *data, size_t bytes);
