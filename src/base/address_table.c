#include "base/address_table.h"

#include "base/memory.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ADDRESS_BYTES = LINK_PROCESS_ADDRESS_BYTES };
_Static_assert(ADDRESS_BYTES <= UINT8_MAX + 1, "a block gives an offset in one byte");

/* A block is this header, then `varying_count` offsets in an address, then `span_count` rank_spans, and then
 * for each rank of those the bytes that it has at the offsets. Nothing in it is aligned. */
struct block_header {
    uint8_t common[ADDRESS_BYTES];
    uint32_t varying_count;
    uint32_t span_count;
};

/* Consecutive ranks of one block. The offsets are from the start of the table. */
struct index_entry {
    struct rank_span ranks;
    uint32_t header;
    uint32_t varying_bytes; /* of the first rank */
};

struct address_table {
    uint64_t bytes;
    uint32_t world_size;
    uint32_t entry_count;
    /* Ascending. The header and offsets of each block follow, and then the bytes of all ranks. So a walk over
     * the hosts touches few pages. */
    struct index_entry entries[];
};

static uint32_t find_varying(const struct link_process_address *addresses, uint32_t count,
                             uint8_t offsets[ADDRESS_BYTES])
{
    uint8_t differences[ADDRESS_BYTES] = {0};
    for (uint32_t i = 1; i < count; i++)
        for (size_t offset = 0; offset < ADDRESS_BYTES; offset++)
            differences[offset] |= addresses[i].bytes[offset] ^ addresses[0].bytes[offset];
    uint32_t varying_count = 0;
    for (size_t offset = 0; offset < ADDRESS_BYTES; offset++)
        if (differences[offset])
            offsets[varying_count++] = (uint8_t)offset;
    return varying_count;
}

void *address_block_pack(const uint32_t *ranks, const struct link_process_address *addresses, uint32_t count,
                         size_t *bytes)
{
    assert(count > 0);
    uint8_t offsets[ADDRESS_BYTES];
    struct block_header header = {.varying_count = find_varying(addresses, count, offsets)};
    memcpy(header.common, &addresses[0], ADDRESS_BYTES);
    struct rank_span *spans = memory_zeroed(count, sizeof *spans);
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || ranks[i] != ranks[i - 1] + 1)
            spans[header.span_count++].first = ranks[i];
        spans[header.span_count - 1].end = ranks[i] + 1;
    }
    size_t span_bytes = header.span_count * sizeof *spans;
    *bytes = sizeof header + span_bytes + ((size_t)count + 1) * header.varying_count;
    uint8_t *block = memory_allocate(*bytes);
    uint8_t *next = mempcpy(block, &header, sizeof header);
    next = mempcpy(next, offsets, header.varying_count);
    next = mempcpy(next, spans, span_bytes);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < header.varying_count; j++)
            *next++ = addresses[i].bytes[offsets[j]];
    free(spans);
    return block;
}

struct block_reader {
    const uint8_t *blocks;
    size_t bytes, position;
    uint32_t world_size;
    struct address_table *table; /* NULL while its parts are only measured */
    size_t entry_count;
    size_t next_header, next_varying; /* offsets in the table */
};

/* NULL if there are not so many left. */
static const uint8_t *take(struct block_reader *reader, uint64_t bytes)
{
    if (bytes > reader->bytes - reader->position)
        return NULL;
    reader->position += bytes;
    return reader->blocks + reader->position - bytes;
}

static void copy_to_table(const struct block_reader *reader, size_t *offset, const uint8_t *bytes,
                          size_t count)
{
    if (reader->table)
        memcpy((uint8_t *)reader->table + *offset, bytes, count);
    *offset += count;
}

static bool read_block(struct block_reader *reader)
{
    struct block_header header;
    const uint8_t *start = take(reader, sizeof header);
    if (!start)
        return false;
    memcpy(&header, start, sizeof header);
    const uint8_t *offsets = take(reader, header.varying_count);
    const uint8_t *spans = take(reader, (uint64_t)header.span_count * sizeof(struct rank_span));
    if (!offsets || !spans)
        return false;
    for (uint32_t i = 0; i < header.varying_count; i++)
        if (offsets[i] >= ADDRESS_BYTES)
            return false;
    struct index_entry entry = {.header = (uint32_t)reader->next_header};
    copy_to_table(reader, &reader->next_header, start, sizeof header + header.varying_count);
    for (uint32_t i = 0; i < header.span_count; i++) {
        memcpy(&entry.ranks, spans + i * sizeof entry.ranks, sizeof entry.ranks);
        uint64_t bytes = (uint64_t)(entry.ranks.end - entry.ranks.first) * header.varying_count;
        const uint8_t *varying = take(reader, bytes);
        if (entry.ranks.first >= entry.ranks.end || entry.ranks.end > reader->world_size || !varying)
            return false;
        entry.varying_bytes = (uint32_t)reader->next_varying;
        copy_to_table(reader, &reader->next_varying, varying, bytes);
        if (reader->table)
            reader->table->entries[reader->entry_count] = entry;
        reader->entry_count++;
    }
    return true;
}

static bool read_blocks(struct block_reader *reader)
{
    while (reader->position < reader->bytes)
        if (!read_block(reader))
            return false;
    return true;
}

static int compare_entries(const void *first, const void *second)
{
    uint32_t a = ((const struct index_entry *)first)->ranks.first;
    uint32_t b = ((const struct index_entry *)second)->ranks.first;
    return (a > b) - (a < b);
}

struct address_table *address_table_build(uint32_t world_size, const void *blocks, size_t bytes)
{
    struct block_reader sizes = {.blocks = blocks, .bytes = bytes, .world_size = world_size};
    struct block_reader copier = sizes;
    if (!read_blocks(&sizes))
        return NULL;
    copier.next_header = sizeof(struct address_table) + sizes.entry_count * sizeof(struct index_entry);
    copier.next_varying = copier.next_header + sizes.next_header;
    size_t total = copier.next_varying + sizes.next_varying;
    if (total > UINT32_MAX)
        return NULL;
    struct address_table *table = memory_allocate(total);
    *table = (struct address_table){
        .bytes = total, .world_size = world_size, .entry_count = (uint32_t)sizes.entry_count};
    copier.table = table;
    read_blocks(&copier);
    qsort(table->entries, table->entry_count, sizeof *table->entries, compare_entries);
    for (uint32_t i = 1; i < table->entry_count; i++) {
        if (table->entries[i].ranks.first < table->entries[i - 1].ranks.end) {
            free(table);
            return NULL;
        }
    }
    return table;
}

size_t address_table_bytes(const struct address_table *table)
{
    return table->bytes;
}

/* Returns 0 or an errno value. */
static int fill_and_seal(int descriptor, const struct address_table *table)
{
    for (size_t done = 0; done < table->bytes;) {
        ssize_t written = write(descriptor, (const char *)table + done, table->bytes - done);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0)
            done += (size_t)written;
    }
    return fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) == 0 ? 0 : errno;
}

int address_table_export(const struct address_table *table)
{
    /* The limit on files holds for a memfd too, and a write beyond it raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && table->bytes > limit.rlim_cur)
        return -EFBIG;
    int descriptor = memfd_create("exeunt-addresses", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0)
        return -errno;
    int error = fill_and_seal(descriptor, table);
    if (!error)
        return descriptor;
    close(descriptor);
    return -error;
}

const struct address_table *address_table_map(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return NULL;
    /* Old kernels refuse MAP_SHARED for a sealed file. The pages are shared anyway, since none is written. */
    void *table = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return table == MAP_FAILED ? NULL : table;
}

/* How many entries end at or before the rank. */
static uint32_t count_entries_before(const struct address_table *table, uint32_t rank)
{
    uint32_t low = 0;
    uint32_t high = table->entry_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (table->entries[middle].ranks.end <= rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct rank_span address_table_read_field(const struct address_table *table, uint32_t rank, size_t offset,
                                          size_t bytes, void *field)
{
    assert(rank < table->world_size && offset + bytes <= ADDRESS_BYTES);
    uint32_t index = count_entries_before(table, rank);
    const struct index_entry *entry = &table->entries[index];
    struct rank_span only_this = {.first = rank, .end = rank + 1};
    if (index == table->entry_count || entry->ranks.first > rank) {
        memset(field, 0, bytes);
        return only_this;
    }
    const uint8_t *block = (const uint8_t *)table + entry->header;
    uint32_t varying_count;
    memcpy(&varying_count, block + offsetof(struct block_header, varying_count), sizeof varying_count);
    memcpy(field, block + offsetof(struct block_header, common) + offset, bytes);
    const uint8_t *offsets = block + sizeof(struct block_header);
    const uint8_t *own =
        (const uint8_t *)table + entry->varying_bytes + (size_t)(rank - entry->ranks.first) * varying_count;
    bool varies = false;
    for (uint32_t i = 0; i < varying_count; i++) {
        if (offsets[i] >= offset && offsets[i] < offset + bytes) {
            ((uint8_t *)field)[offsets[i] - offset] = own[i];
            varies = true;
        }
    }
    return varies ? only_this : entry->ranks;
}

void address_table_read(const struct address_table *table, uint32_t rank,
                        struct link_process_address *address)
{
    address_table_read_field(table, rank, 0, sizeof *address, address);
}
