/* The addresses of all the ranks of a world, of which a host keeps one copy. Nothing here looks inside an
 * address.
 *
 * Addresses travel in blocks, usually one for each host. A block has the bytes that its addresses have in
 * common once, and for each rank only the others. A table is built from a concatenation of blocks, in any
 * order. It holds no pointer and never changes, so processes can share it and any thread may read it. */
#pragma once

#include "base/agent_link.h"

/* The ranks ascend, and `count` is not 0. The caller frees the block. */
void *address_block_pack(const uint32_t *ranks, const struct link_process_address *addresses, uint32_t count,
                         size_t *bytes);

struct address_table;

/* `blocks` need not be aligned. NULL if they are malformed, or name a rank twice or one beyond the world. The
 * caller frees the table. */
struct address_table *address_table_build(uint32_t world_size, const void *blocks, size_t bytes);
size_t address_table_bytes(const struct address_table *table);

/* Up to this size it costs a process less to have a copy of a table than to map it. */
enum { ADDRESS_TABLE_COPY_LIMIT = 4096 };

/* Returns a sealed memfd with a copy of the table, or a negative errno value. */
int address_table_export(const struct address_table *table);
/* Maps such a memfd for good. The caller still closes it. NULL with errno on failure. */
const struct address_table *address_table_map(int descriptor);

/* That of a rank which is in no block is all zeros. */
void address_table_read(const struct address_table *table, uint32_t rank,
                        struct link_process_address *address);

/* The ranks first, ..., end - 1. */
struct rank_span {
    uint32_t first, end;
};

/* Reads `bytes` bytes at `offset` of the rank's address. Returns ranks around it that have the same there,
 * though perhaps not all. So a walk over a field that is equal on each host takes one step for each host. */
struct rank_span address_table_read_field(const struct address_table *table, uint32_t rank, size_t offset,
                                          size_t bytes, void *field);
