/* The ids of the worlds of a deterministic run. They are the same in every run, since communicators' ids
 * follow from them and are in the event log. Any thread may call these. */
#pragma once

#include <stdint.h>

/* `serial` counts the job's worlds from 0. The id is odd, as the policy makes every id. */
static inline uint64_t world_id_of_serial(uint32_t serial)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    return ((serial + 1) * golden_ratio & ~(uint64_t)UINT32_MAX) | serial << 1 | 1;
}

static inline uint32_t world_serial_of_id(uint64_t id)
{
    return (uint32_t)id >> 1;
}
