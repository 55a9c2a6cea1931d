#include "simulation.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct simulation simulation;

/* A linear congruential generator with Knuth's constants. Its high bits are the good ones. */
static uint64_t next_random(UNUSED struct random_source *source)
{
    simulation.random_state = simulation.random_state * 6364136223846793005U + 1442695040888963407U;
    return simulation.random_state;
}

static int64_t virtual_now(UNUSED struct clock *clock)
{
    return simulation.now;
}

struct clock virtual_clock = {.now = virtual_now};
struct random_source seeded_random_source = {.next = next_random};

int draw(int min, int max)
{
    return min + (int)((next_random(NULL) >> 33) % (uint64_t)(max - min + 1));
}

bool one_in(int count)
{
    return draw(1, count) == 1;
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dprintf(STDOUT_FILENO, "seed %" PRIu64 ": ", simulation.seed);
    vdprintf(STDOUT_FILENO, format, arguments);
    dprintf(STDOUT_FILENO, "\n");
    va_end(arguments);
    _exit(1);
}

static void on_crash(int signal_number, siginfo_t *info, UNUSED void *context)
{
    /* model.c takes all access away from the pages of a complete request. */
    if (signal_number == SIGSEGV && info->si_code == SEGV_ACCERR)
        fail("a complete request or its buffer was touched");
    fail("signal %d", signal_number);
}

void report_crashes(void)
{
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}
