/* Time, in nanoseconds: the system's monotonic clock, and the interface through which an engine is handed a
 * clock. Any thread may read either. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* The time of the kernel's latest tick, which is up to 10 ms ago. It takes a fraction as long to read. */
static inline int64_t clock_latest_tick(void)
{
    struct timespec tick;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_sec * SECOND + tick.tv_nsec;
}

/* A clock that never goes back. A test embeds one in a structure that holds its own time. */
struct clock {
    int64_t (*now)(struct clock *clock);
};

/* Reads clock_now. */
extern struct clock system_clock;
