/* Spawning under a launcher that cannot: the process runs an mpiexec of its own, the one that is installed
 * beside the library. Call with the global lock held. */
#pragma once

#include "core/pmi/pmi.h"

/* As pmi_spawn. */
int private_mpiexec_spawn(const struct pmi_application *applications, int count, const char *parent_port,
                          struct pmi_spawned *spawned);
