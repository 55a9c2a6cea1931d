/* The virtual clock, and sleeps by it. See redirect.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

bool redirect_time(const void *address);

/* These are for the application's calls too. */
int scheduled_nanosleep(const struct timespec *duration, struct timespec *left);
int scheduled_pause(void);
/* The caller polls for something. It sleeps until anything comes for its process, or else for a small part of
 * the time for which it has polled in vain. */
int scheduled_yield(void);
/* This process has got somewhere, so its next yield is short again. */
void scheduled_yield_reset(void);
