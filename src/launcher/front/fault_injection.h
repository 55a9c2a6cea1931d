/* mpiexec's part in fault injection: it checks the faults, logs those that fire, tells every rank of them,
 * and carries out those that no rank can. */
#pragma once

#include "launcher/policy/job.h"

/* Exits for a fault that is malformed. */
void fault_injection_prepare(uint32_t world_size, const struct host_list *hosts);
/* A LINK_FAULT. */
void fault_injection_on_fired(const struct rank *rank, int index, const char *payload, size_t bytes);
void fault_injection_report_unfired(void);
