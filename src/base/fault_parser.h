/* Reads faults to inject, as users write them: "kill rank=2 at=MPI_Allreduce:3". mpiexec and every rank read
 * the same text and seed, and so draw the same targets and times. docs/faults.md has the language. */
#pragma once

#include "base/fault.h"
#include "base/mpi_function_list.h"

enum { FAULT_PROBLEM_BYTES = 256 };

/* With faults, mpiexec sets it to "RANKS HOSTS": a spawned process, or one on an added host, knows neither.
 */
#define FAULT_BOUNDS_VARIABLE "EXEUNT_FAULT_BOUNDS"

/* Of the job as it was started. */
struct fault_bounds {
    uint32_t rank_count, host_count;
};

/* Reads faults between semicolons. False, with one line in `problem`, if one is malformed. */
bool faults_parse(const char *text, const char *seed, struct fault_bounds bounds, struct fault_list *list,
                  char *problem);
const char *fault_action_name(enum fault_action action);
