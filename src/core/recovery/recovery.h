/* User-level failure mitigation: the functions behind MPIX_Comm_revoke and its kin. spec/recovery.md has the
 * rules. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/progress/request.h"

int recovery_revoke(struct comm *comm);
/* Another process has revoked the communicator of this id. */
void recovery_hear_revoke(uint64_t id);
int recovery_is_revoked(struct comm *comm, int *flag);

/* In the order in which this process learnt of the failures. */
int recovery_get_failed(struct comm *comm, bool only_acknowledged, struct group **failed);
int recovery_acknowledge(struct comm *comm, int count, int *acknowledged);

/* With a request it does not block. */
int recovery_agree(struct comm *comm, int *flag, struct request **request);
int recovery_shrink(struct comm *comm, struct comm **result);
int recovery_start_shrink(struct comm *comm, MPI_Comm *result, struct request **request);
