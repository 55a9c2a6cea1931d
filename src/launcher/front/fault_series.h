/* Series of faults: those with every=TIME, mtbf= or trace=. mpiexec keeps their times, across attempts, and
 * at each orders a process that is running to fire. Only the main thread may call these. */
#pragma once

#include "base/fault.h"
#include "launcher/policy/job.h"

/* Reads the traces, and exits for one that is malformed. The list and the hosts must outlast the job. */
void fault_series_prepare(const struct fault_list *list, const struct host_list *hosts);
/* Call when the event loop exists. The times count from when the first world is through MPI_Init. */
void fault_series_start(void);
/* Says how often each fault has found no target. */
void fault_series_report_missed(void);
