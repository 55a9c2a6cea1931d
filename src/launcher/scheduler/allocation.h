/* The allocation of a batch scheduler that mpiexec runs in: Slurm, PBS, LSF or Grid Engine. It is known from
 * the environment. Only the main thread may call these. */
#pragma once

#include "launcher/common/host_list.h"

#include <stdbool.h>

bool allocation_is_present(void);
/* Adds its hosts, with their slots; none outside an allocation. Returns NULL, or a line that says why not,
 * which the caller frees. */
char *allocation_add_hosts(struct host_list *hosts);
/* How other hosts are reached unless --launcher says otherwise, as a value of that option. */
const char *allocation_launcher(void);
/* Whether this NAME=VALUE is one that the scheduler sets for each host, such as its GPUs. */
bool allocation_sets_for_each_host(const char *variable);
