/* What mpiexec tells the ranks of injected faults: that one has fired, or that a process is to fire it. Only
 * the main thread may call these. */
#pragma once

#include "base/fault.h"
#include "launcher/policy/job.h"

/* Whether the process is between MPI_Init and MPI_Finalize, and nothing is terminating it. */
bool fault_order_can_reach(const struct rank *rank);
void fault_order_send(int index, const struct rank *rank);
/* To every process on the host that can be reached, but the exception, which may be NULL. */
void fault_order_send_to_host(int index, const struct host *host, const struct rank *exception);
/* To all processes. `origin` is where it has fired, or NULL. `host` is as the origin has reported it. */
void fault_order_announce(int index, const struct rank *origin, uint64_t host, bool is_last);
