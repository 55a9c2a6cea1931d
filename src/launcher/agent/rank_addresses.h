/* Gives the ranks of this host the addresses of their world, in one table that they share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For AGENT_ADDRESSES. It ends the wait of the world's ranks in MPI_Init. */
void rank_addresses_deliver(uint64_t world, const char *blocks, size_t bytes);
