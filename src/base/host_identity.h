/* Which processes are on one host. Any thread may call this. */
#pragma once

#include <stdint.h>

/* Equal for the processes that can reach each other's local sockets, and so share memory; never 0. Each
 * virtual host has a name of its own, and the real one has "". */
uint64_t host_identity(const char *virtual_name);
