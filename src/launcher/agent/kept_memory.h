/* Memory that the agent keeps for the ranks of its host, so that it outlives them. It is a table of memfds by
 * key. The agent never looks into them, and they go when it exits. Only the main thread may call. */
#pragma once

#include <stdint.h>

/* Makes it, empty, on first use. Returns the descriptor, which stays the table's, or -1 with errno set. */
int kept_memory_open(uint32_t key);
