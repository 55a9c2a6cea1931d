/* What start-up needs of every rank's value in a launcher's key-value store, as PMIx and PMI-1 have one. Only
 * the host's leader reads them (host_leader.h), so call host_leader_join first. Each of these comes after the
 * barrier that publishes the values. It returns 0, or what `get` has returned. */
#pragma once

#include "core/pmi/pmi.h"

/* Reads one rank's value. Returns 0 on success. */
typedef int kvs_getter(uint32_t rank, void *value, size_t bytes);

/* The values are of host_identity. */
int kvs_count_local_ranks(kvs_getter *get, uint64_t own_host, uint32_t *count);
/* As pmi_vote. */
int kvs_count_votes(kvs_getter *get, uint32_t numbers[PMI_VOTE_NUMBERS]);
/* As pmi_exchange_addresses. It is the last, and leaves the leader. */
int kvs_read_addresses(kvs_getter *get, const struct address_table **table);
