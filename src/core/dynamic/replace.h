/* MPIX_Comm_replace and MPIX_Comm_get_repaired. spec/replacement.md has the rules and the protocol. Errors
 * are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

int replace_terminated_members(struct comm *comm, struct comm **repaired);

/* A replacement's part of the protocol, in place of parent_comm_connect. It returns only as a member of the
 * repaired communicator: a process of an attempt that has failed is killed in here. */
void replace_join_survivors(void);
int replace_get_repaired(struct comm **repaired);
