/* Where in its host a process is bound, as one number. Processes that share a NUMA node have the same upper
 * half, and those that also share a last-level cache the same number. A half is 0 if it is not known, or if
 * the process may run in several. */
#pragma once

#include <stdint.h>

enum { LOCALITY_CACHE_BITS = 16 };

/* Each is the first processor of that resource, or negative. */
static inline uint32_t locality_of(int node, int cache)
{
    return (uint32_t)(node + 1) << LOCALITY_CACHE_BITS | (uint16_t)(cache + 1);
}

static inline uint32_t locality_node(uint32_t locality)
{
    return locality >> LOCALITY_CACHE_BITS;
}
