#include "core/checkpoint/part.h"

#include "core/checkpoint/bulk_copy.h"
#include "core/checkpoint/checkpoint_id.h"
#include "core/checkpoint/protected_buffers.h"
#include "core/datatype/pack.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>
#include <string.h>

enum { BUFFER_ALIGNMENT = 64 };

_Static_assert(sizeof(struct part) == 40 && sizeof(struct part_entry) == 80, "these are a stored format");

static uint64_t align(uint64_t offset)
{
    return (offset + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
}

static uint64_t end_of_entries(uint32_t entry_count)
{
    return sizeof(struct part) + entry_count * sizeof(struct part_entry);
}

uint64_t part_bytes_needed(void)
{
    uint64_t end = end_of_entries(protected_buffers_count());
    for (const struct protected_buffer *buffer = protected_buffers_first(); buffer; buffer = buffer->hh.next)
        end = align(end) + buffer->bytes;
    return end;
}

/* Of a buffer whose datatype is dense. The address may be MPI_BOTTOM. */
static void *first_byte(const struct protected_buffer *buffer)
{
    return (void *)((uintptr_t)buffer->address + (uintptr_t)buffer->datatype->true_lower_bound);
}

static void pack_buffer(const struct protected_buffer *buffer, void *packed)
{
    if (!buffer->bytes)
        return;
    if (buffer->datatype->dense)
        bulk_copy_to_cold(packed, first_byte(buffer), buffer->bytes);
    else
        datatype_pack(buffer->datatype, buffer->address, 0, packed, buffer->bytes);
}

static void unpack_buffer(const struct protected_buffer *buffer, const void *packed)
{
    if (!buffer->bytes)
        return;
    if (buffer->datatype->dense)
        bulk_copy_to_untouched(first_byte(buffer), packed, buffer->bytes);
    else
        datatype_unpack(buffer->datatype, buffer->address, 0, packed, buffer->bytes);
}

void part_pack(struct part *part, uint64_t id, int rank, int rank_count)
{
    *part = (struct part){.bytes = part_bytes_needed(),
                          .version = PART_VERSION,
                          .rank = (uint32_t)rank,
                          .rank_count = (uint32_t)rank_count,
                          .entry_count = protected_buffers_count(),
                          .id = id};
    memcpy(part->magic, PART_MAGIC, sizeof part->magic);
    struct part_entry *entry = part->entries;
    uint64_t end = end_of_entries(part->entry_count);
    for (const struct protected_buffer *buffer = protected_buffers_first(); buffer;
         buffer = buffer->hh.next) {
        *entry = (struct part_entry){.offset = align(end), .bytes = buffer->bytes};
        memcpy(entry->name, buffer->name, sizeof entry->name);
        memset((char *)part + end, 0, entry->offset - end);
        pack_buffer(buffer, (char *)part + entry->offset);
        end = entry->offset + entry->bytes;
        entry++;
    }
}

bool part_is_well_formed(const struct part *part)
{
    if (end_of_entries(part->entry_count) > part->bytes)
        return false;
    for (uint32_t i = 0; i < part->entry_count; i++) {
        const struct part_entry *entry = &part->entries[i];
        bool is_within = entry->offset <= part->bytes && entry->bytes <= part->bytes - entry->offset;
        if (!is_within || !memchr(entry->name, '\0', sizeof entry->name))
            return false;
    }
    return true;
}

bool part_has_same_buffers(const struct part *part, const struct part *other)
{
    return part->bytes == other->bytes &&
           memcmp(part->entries, other->entries, part->bytes - sizeof *part) == 0;
}

int part_find(const struct part *part, const char *name, const struct part_entry **entry)
{
    for (uint32_t i = 0; i < part->entry_count; i++) {
        if (strcmp(part->entries[i].name, name) == 0) {
            *entry = &part->entries[i];
            return MPI_SUCCESS;
        }
    }
    return error_detail(MPI_ERR_ARG, "checkpoint %" PRIu32 " has no buffer '%.80s'",
                        checkpoint_number(part->id), name);
}

/* Only for a part that has fewer buffers than are protected, since it takes quadratic time. */
static int explain_missing_entry(const struct part *part)
{
    const struct part_entry *entry;
    int error = MPI_SUCCESS;
    for (const struct protected_buffer *buffer = protected_buffers_first(); buffer && !error;
         buffer = buffer->hh.next)
        error = part_find(part, buffer->name, &entry);
    return error;
}

int part_check_fit(const struct part *part)
{
    uint32_t number = checkpoint_number(part->id);
    for (uint32_t i = 0; i < part->entry_count; i++) {
        const struct part_entry *entry = &part->entries[i];
        const struct protected_buffer *buffer = protected_buffers_find(entry->name);
        if (!buffer)
            return error_detail(MPI_ERR_ARG,
                                "checkpoint %" PRIu32 " has a buffer '%s', which is not protected", number,
                                entry->name);
        if (buffer->bytes != entry->bytes)
            return error_detail(MPI_ERR_COUNT,
                                "'%s' has %" PRIu64 " bytes in checkpoint %" PRIu32 ", but %" PRIu64
                                " are protected; MPIX_Checkpoint_get_count gives the stored size",
                                entry->name, entry->bytes, number, buffer->bytes);
    }
    return part->entry_count < protected_buffers_count() ? explain_missing_entry(part) : MPI_SUCCESS;
}

void part_unpack(const struct part *part)
{
    for (uint32_t i = 0; i < part->entry_count; i++) {
        const struct part_entry *entry = &part->entries[i];
        unpack_buffer(protected_buffers_find(entry->name), (const char *)part + entry->offset);
    }
}
