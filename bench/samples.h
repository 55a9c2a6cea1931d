/* Reading a clock, and printing a sample as installed_mpi.py reads it. */
#pragma once

#include <stdio.h>
#include <time.h>

static inline double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline void print(const char *name, double value)
{
    printf("%s %.9f\n", name, value);
    fflush(stdout);
}
