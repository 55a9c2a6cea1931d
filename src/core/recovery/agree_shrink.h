/* MPIX_Comm_agree and MPIX_Comm_shrink, each of which is one round of agreement. spec/recovery.md has the
 * rules. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/progress/request.h"

/* With a request it does not block. */
int recovery_agree(struct comm *comm, int *flag, struct request **request);
int recovery_shrink(struct comm *comm, struct comm **result);
int recovery_ishrink(struct comm *comm, MPI_Comm *result, struct request **request);
