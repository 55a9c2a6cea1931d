/* A rank whose number is a power of two, and so a child of rank 0 in the tree of a split. It is a process
 * with the real engine and transports, and speaks for the ranks of its subtree, which do not exist. */
#pragma once

#include "../../scenarios/programs/large_world.h"

#include <stdlib.h>

static inline int host_of(int rank, int world_size)
{
    return getenv("CYCLIC") ? rank % (world_size / RANKS_PER_HOST) : rank / RANKS_PER_HOST;
}

/* Runs until it is killed. */
_Noreturn void stand_in_run(void);
