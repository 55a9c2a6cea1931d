#include "base/deterministic/libc.h"

#include "base/clock.h"

#include <dlfcn.h>

#define LONGEST_SECONDS INT64_C(100000000)

struct libc_functions libc;

void libc_load(void)
{
#define LIBC_LOOKUP(name) libc.name = (__typeof__(libc.name))dlsym(RTLD_DEFAULT, #name);
    EACH_LIBC_FUNCTION(LIBC_LOOKUP)
#undef LIBC_LOOKUP
}

int64_t libc_real_time(void)
{
    struct timespec now;
    libc.clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void libc_real_sleep(int64_t duration)
{
    struct timespec time = timespec_of(duration);
    libc.nanosleep(&time, NULL);
}

struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){.tv_sec = nanoseconds / SECOND, .tv_nsec = nanoseconds % SECOND};
}

int64_t nanoseconds_of(const struct timespec *time)
{
    return !time || time->tv_sec > LONGEST_SECONDS ? NEVER : time->tv_sec * SECOND + time->tv_nsec;
}
