#include "core/dynamic/group_encoding.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "core/pmi/world_addresses.h"

#include <assert.h>
#include <string.h>

/* The ranges follow, and then the addresses. */
struct encoded_group {
    uint32_t range_count, address_count;
};

static size_t bytes_of(const struct encoded_group *header)
{
    return sizeof *header + header->range_count * sizeof(struct member_range) +
           header->address_count * sizeof(struct process_address);
}

static struct process_address address_of(const struct group *group, int rank)
{
    struct process_id id = group_member_id(group, rank);
    if (id.world != launch_info->self.world)
        return process_address_of(group_process(group, rank));
    struct process_address address = world_address_of((uint32_t)id.rank);
    address.termination = group_member_end(group, rank).cause;
    return address;
}

void *group_encode(const struct group *group, uint64_t known_world, size_t *bytes)
{
    const struct member_list *list = &group->members;
    struct encoded_group header = {.range_count = (uint32_t)list->range_count};
    for (int i = 0; i < list->range_count; i++)
        if (list->ranges[i].world != known_world)
            header.address_count += (uint32_t)list->ranges[i].count;
    *bytes = bytes_of(&header);
    char *encoded = memory_allocate(*bytes);
    char *next = mempcpy(encoded, &header, sizeof header);
    for (int i = 0; i < list->range_count; i++)
        next = mempcpy(next, &list->ranges[i], sizeof list->ranges[i]);
    for (int i = 0; i < list->range_count; i++) {
        const struct member_range *range = &list->ranges[i];
        for (int rank = range->position; range->world != known_world && rank < member_range_end(range);
             rank++) {
            struct process_address address = address_of(group, rank);
            next = mempcpy(next, &address, sizeof address);
        }
    }
    return encoded;
}

bool group_encoding_is_whole(const void *encoded, size_t bytes)
{
    return bytes >= sizeof(struct encoded_group) && bytes == bytes_of(encoded);
}

struct group *group_decode(const struct group *origin, const void *encoded, size_t bytes)
{
    const struct encoded_group *header = encoded;
    assert(group_encoding_is_whole(encoded, bytes));
    const struct member_range *ranges = (const void *)(header + 1);
    const struct process_address *addresses = (const void *)(ranges + header->range_count);
    struct member_list list = {0};
    for (uint32_t i = 0; i < header->range_count; i++)
        member_list_append_range(&list, member_range_at(&ranges[i], ranges[i].position), ranges[i].stride,
                                 ranges[i].count);
    /* The group makes the records of other worlds, and holds them. */
    struct group *group = group_from_list(origin, &list);
    for (uint32_t i = 0; i < header->address_count; i++)
        process_release(process_address_resolve(&addresses[i]));
    return group;
}
