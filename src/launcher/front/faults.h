/* mpiexec's part in fault injection: it checks the faults, logs those that fire, tells every rank of them,
 * and carries out those that no rank can. */
#pragma once

#include "launcher/front/job.h"

/* Exits for a fault that is malformed. */
void faults_prepare(uint32_t world_size);
/* A LINK_FAULT. */
void faults_hear(const struct rank *rank, int index, const char *payload, size_t bytes);
void faults_report_unfired(void);
