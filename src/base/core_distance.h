/* Whether another process's core is far from this one, by how long a cache line that it has just written
 * takes to arrive. The topology does not show that, since a scheduler or a hypervisor may move either
 * process.
 *
 * The caller owns the state, which starts zeroed. Any thread may call these. */
#pragma once

#include "base/clock.h"
#include "base/settings.h"

enum { CORE_DISTANCE_TRANSFERS = 8 };

struct core_distance {
    uint8_t slow_transfers; /* a bit for each of the last that were timed */
};

struct core_distance_timer {
    int64_t start, clock_cost;
};

/* Load the line between these two. */
static inline struct core_distance_timer core_distance_start(void)
{
    int64_t first_reading = clock_now();
    int64_t start = clock_now();
    return (struct core_distance_timer){.start = start, .clock_cost = start - first_reading};
}

static inline int64_t core_distance_stop(struct core_distance_timer timer)
{
    return clock_now() - timer.start - timer.clock_cost;
}

/* Only for a line that has changed: any other was in this core's cache already. */
static inline void core_distance_add(struct core_distance *distance, int64_t transfer_time)
{
    distance->slow_transfers = (uint8_t)(distance->slow_transfers << 1);
    if (transfer_time > settings.shm_far_core_time)
        distance->slow_transfers |= 1;
}

static inline bool core_distance_is_far(struct core_distance distance)
{
    return __builtin_popcount(distance.slow_transfers) > CORE_DISTANCE_TRANSFERS / 2;
}
