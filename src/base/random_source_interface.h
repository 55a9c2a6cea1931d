/* The interface through which an engine is handed its random numbers. A test embeds one in a structure that
 * holds a seed. Keys do not come from here, but always from libsodium. */
#pragma once

#include <stdint.h>

struct random_source {
    uint64_t (*next)(struct random_source *source);
};

/* Draws from libsodium. Any thread may use it. */
extern struct random_source system_random_source;
