/* Spawning from a process that mpiexec did not start: it runs an mpiexec of its own, the one installed beside
 * the library. Call with the global lock held. */
#pragma once

#include "core/dynamic/leader_exchange.h"

/* `words` is the payload of LINK_SPAWN. Waits for the new world to call at the port. */
struct meeting singleton_spawn(const char *words, size_t bytes, const char *port, const struct group *group);
