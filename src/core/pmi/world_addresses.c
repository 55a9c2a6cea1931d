#include "core/pmi/world_addresses.h"

#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"

#include <string.h>

_Static_assert(sizeof(struct process_address) <= sizeof(struct link_process_address),
               "every launcher must be able to carry it");

static const struct address_table *world_table;

struct link_process_address world_address_of_self(void)
{
    struct process_address own = process_address_of(library_engine->self);
    own.contact.key = (struct world_key){0}; /* a secret, which need not travel again */
    own.contact.id = (struct process_id){0}; /* it would be one more difference for the table to keep */
    struct link_process_address padded = {0};
    memcpy(&padded, &own, sizeof own);
    return padded;
}

struct process_address world_address_of(uint32_t rank)
{
    struct process_address address;
    address_table_read_field(world_table, rank, 0, sizeof address, &address);
    address.contact.id = (struct process_id){.world = launch_info->self.world, .rank = rank};
    address.contact.key = launch_info->key;
    address.job = launch_info->job;
    return address;
}

struct member world_member_of(uint32_t rank)
{
    struct member member;
    address_table_read_field(world_table, rank, offsetof(struct process_address, member), sizeof member,
                             &member);
    return member;
}

struct rank_span world_read_contact(uint32_t rank, size_t offset, size_t bytes, void *field)
{
    return address_table_read_field(world_table, rank, offsetof(struct process_address, contact) + offset,
                                    bytes, field);
}

struct rank_span world_host_of(uint32_t rank, uint64_t *host)
{
    return world_read_contact(rank, offsetof(struct contact, host), sizeof *host, host);
}

static void describe(struct process *process)
{
    struct process_address address = world_address_of((uint32_t)process->contact.id.rank);
    process_address_assign(process, &address);
}

void world_addresses_open(const struct address_table *table)
{
    static const struct process_directory directory = {.describe = describe,
                                                       .read_contact = world_read_contact};
    world_table = table;
    process_table_set_directory(library_engine, &directory);
}
