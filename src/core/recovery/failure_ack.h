/* Which members of a communicator are known to have failed, and which of those failures the program has
 * acknowledged. spec/recovery.md has the rules. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* In the order in which this process learnt of the failures. */
int recovery_get_failed(struct comm *comm, bool only_acknowledged, struct group **failed);
/* Acknowledges the first `count` of them, and gives how many are acknowledged now. */
int recovery_acknowledge(struct comm *comm, int count, int *acknowledged);
