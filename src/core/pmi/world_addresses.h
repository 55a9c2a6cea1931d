/* The addresses of the ranks of this process's world, in the table that the ranks of a host share. Both the
 * engine and the control plane look them up here when they need one. Once the table is open, any thread may
 * read it. */
#pragma once

#include "core/pmi/process_address.h"

/* What a rank gives for the table. */
struct link_process_address world_address_of_self(void);

/* Call with the global lock held. The table stays for good. From here on every record of a rank has its
 * address. */
void world_addresses_open(const struct address_table *table);

/* What every rank knows is filled in, but the rest is zeros for a rank that died before it gave an address.
 */
struct process_address world_address_of(uint32_t rank);
struct member world_member_of(uint32_t rank);
/* Both return ranks around this one that have the same, as address_table_read_field does. */
struct rank_span world_read_contact(uint32_t rank, size_t offset, size_t bytes, void *field);
struct rank_span world_host_of(uint32_t rank, uint64_t *host);
