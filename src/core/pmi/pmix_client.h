/* Start-up under launchers that speak PMIx, such as srun and prterun. The connection lasts for the wire-up
 * only, since those launchers kill a job when a connected process dies. Errors are explained. */
#pragma once

#include "base/agent_link.h"

bool pmix_client_is_present(void);
/* Fills in all but `host` and `address`. */
int pmix_client_connect(struct link_welcome *welcome);
/* Like link_exchange; it then disconnects. */
int pmix_client_exchange(const struct link_card *own, struct link_card *all, size_t size);
/* Asks the launcher to kill the whole job. */
void pmix_client_abort(int status);
