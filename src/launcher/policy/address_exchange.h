/* The exchange in MPI_Init, by which every rank of a world gets the address of every other. */
#pragma once

#include "launcher/policy/job.h"

/* `address` is a struct link_process_address, not aligned, or NULL for a rank that is gone and so will give
 * none. */
void address_exchange_add(struct job *job, const struct rank *rank, const char *address);

/* Begins another, with its vote, for a world that has completed one. */
void address_exchange_reopen(struct world *world);

static inline bool address_exchange_is_complete(const struct world *world)
{
    return world->missing_address_count == 0;
}
