#include "base/clock.h"

#include "base/compiler.h"

static int64_t read_system_clock(UNUSED struct clock *clock)
{
    return clock_now();
}

struct clock system_clock = {.now = read_system_clock};
