/* A spawned world's intercommunicator to the processes that spawned it. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Call last in MPI_Init. In a spawned world it is collective. A process that cannot connect exits as one that
 * has failed, since an abort would terminate the parent too. */
void parent_comm_connect(void);

/* MPI_Comm_get_parent. */
int parent_comm_get(struct comm **parent);
