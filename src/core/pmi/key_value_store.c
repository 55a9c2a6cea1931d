#include "core/pmi/key_value_store.h"

#include "base/memory.h"
#include "core/pmi/host_leader.h"
#include "core/pmi/process_address.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A block ends with its host, unless the hosts take such short turns that its header would cost more than the
 * bytes in which they differ. */
enum { MIN_BLOCK_RANKS = 4, MAX_BLOCK_RANKS = 256 };

static int share_result(int error, const void *result, size_t bytes)
{
    if (error)
        host_leader_leave();
    else
        host_leader_send(result, bytes, -1);
    return error;
}

int kvs_count_local_ranks(kvs_getter *get, uint64_t own_host, uint32_t *count)
{
    if (host_leader_receive(count, sizeof *count, NULL))
        return 0;
    int error = 0;
    *count = 0;
    for (uint32_t rank = 0; !error && rank < launch_info->size; rank++) {
        uint64_t host;
        error = get(rank, &host, sizeof host);
        if (!error && host == own_host)
            ++*count;
    }
    return share_result(error, count, sizeof *count);
}

int kvs_count_votes(kvs_getter *get, uint32_t numbers[PMI_VOTE_NUMBERS])
{
    uint32_t other[PMI_VOTE_NUMBERS];
    if (host_leader_receive(numbers, sizeof other, NULL))
        return 0;
    int error = 0;
    for (uint32_t rank = 0; !error && rank < launch_info->size; rank++) {
        error = get(rank, other, sizeof other);
        for (size_t i = 0; !error && i < PMI_VOTE_NUMBERS; i++)
            if (other[i] < numbers[i])
                numbers[i] = other[i];
    }
    return share_result(error, numbers, sizeof other);
}

struct block_writer {
    char *blocks;
    size_t bytes;
    /* Not yet packed. */
    uint32_t count;
    bool spans_hosts;
    uint32_t ranks[MAX_BLOCK_RANKS];
    struct link_process_address addresses[MAX_BLOCK_RANKS];
};

static void end_block(struct block_writer *writer)
{
    size_t bytes;
    void *block = address_block_pack(writer->ranks, writer->addresses, writer->count, &bytes);
    writer->blocks = memory_resize(writer->blocks, writer->bytes + bytes, 1);
    memcpy(writer->blocks + writer->bytes, block, bytes);
    writer->bytes += bytes;
    writer->count = 0;
    writer->spans_hosts = false;
    free(block);
}

static void add_address(struct block_writer *writer, uint32_t rank,
                        const struct link_process_address *address)
{
    size_t host = offsetof(struct process_address, contact.host);
    bool is_on_other_host = writer->count && memcmp(address->bytes + host, writer->addresses[0].bytes + host,
                                                    sizeof(uint64_t)) != 0;
    if (writer->count == MAX_BLOCK_RANKS ||
        (is_on_other_host && !writer->spans_hosts && writer->count >= MIN_BLOCK_RANKS))
        end_block(writer);
    else if (is_on_other_host)
        writer->spans_hosts = true;
    writer->ranks[writer->count] = rank;
    writer->addresses[writer->count++] = *address;
}

static int build_table(kvs_getter *get, struct address_table **table)
{
    struct block_writer *writer = memory_zeroed(1, sizeof *writer);
    int error = 0;
    for (uint32_t rank = 0; !error && rank < launch_info->size; rank++) {
        struct link_process_address address;
        error = get(rank, &address, sizeof address);
        if (!error)
            add_address(writer, rank, &address);
    }
    if (!error) {
        end_block(writer);
        *table = address_table_build(launch_info->size, writer->blocks, writer->bytes);
    }
    free(writer->blocks);
    free(writer);
    return error;
}

/* The descriptor may be negative. */
static const struct address_table *map_and_close(int descriptor)
{
    if (descriptor < 0)
        return NULL;
    const struct address_table *table = address_table_map(descriptor);
    close(descriptor);
    return table;
}

static int build_and_share_table(kvs_getter *get, const struct address_table **table)
{
    struct address_table *own_copy = NULL;
    int error = build_table(get, &own_copy);
    if (error)
        return error;
    int descriptor = address_table_export(own_copy);
    if (descriptor >= 0)
        host_leader_send(NULL, 0, descriptor);
    *table = map_and_close(descriptor);
    if (*table)
        free(own_copy);
    else
        *table = own_copy;
    return 0;
}

int kvs_read_addresses(kvs_getter *get, const struct address_table **table)
{
    int descriptor;
    *table = host_leader_receive(NULL, 0, &descriptor) ? map_and_close(descriptor) : NULL;
    int error = *table ? 0 : build_and_share_table(get, table);
    host_leader_leave();
    return error;
}
