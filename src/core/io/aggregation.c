#include "core/io/aggregation.h"

#include "base/memory.h"

#include <stdlib.h>

/* Within one part. A message is a count of pieces, those pieces, and their bytes. */
struct block_piece {
    uint32_t start, length;
};

struct file_extent *aggregation_next_piece(struct aggregation *aggregation)
{
    struct piece_source *source = aggregation->source;
    if (source->next == source->count && source->left) {
        source->next = 0;
        source->count = view_list_extents(&aggregation->file->view, source->position, source->left,
                                          source->extents, AGGREGATION_BATCH);
        for (size_t i = 0; i < source->count; i++) {
            source->position += source->extents[i].length;
            source->left -= source->extents[i].length;
        }
    }
    return source->next < source->count ? &source->extents[source->next] : NULL;
}

static bool make_room(struct aggregation *aggregation, char **memory, size_t *room, size_t bytes)
{
    if (aggregation->missing_bytes || bytes <= *room)
        return !aggregation->missing_bytes;
    size_t larger = bytes > 2 * *room ? bytes : 2 * *room;
    char *moved = realloc(*memory, larger);
    if (!moved) {
        aggregation->missing_bytes = larger;
        return false;
    }
    *memory = moved;
    *room = larger;
    return true;
}

static size_t filled_bytes(const struct aggregation *aggregation)
{
    return ((size_t)aggregation->part_bytes + 63) / 64 * sizeof *aggregation->filled;
}

static void allocate_part(struct aggregation *aggregation)
{
    char *memory = NULL;
    size_t room = 0;
    if (!aggregation->part)
        make_room(aggregation, &memory, &room, filled_bytes(aggregation) + (size_t)aggregation->part_bytes);
    if (!memory)
        return;
    aggregation->filled = memset(memory, 0, filled_bytes(aggregation));
    aggregation->part = memory + filled_bytes(aggregation);
}

/* Writes the message for the part with this number at this offset of `outgoing`, and returns its length. */
static size_t pack_message(struct aggregation *aggregation, MPI_Offset part, size_t offset)
{
    uint64_t count = 0;
    size_t used = offset + sizeof count, data = 0;
    /* Unsigned, since the last parts of a stretch may lie beyond the greatest offset. */
    uint64_t part_start = (uint64_t)part * (uint64_t)aggregation->part_bytes;
    for (struct file_extent *extent;
         (extent = aggregation_next_piece(aggregation)) &&
         (uint64_t)extent->offset - part_start < (uint64_t)aggregation->part_bytes;
         count++) {
        MPI_Offset start = extent->offset - (MPI_Offset)part_start;
        MPI_Offset room = aggregation->part_bytes - start;
        MPI_Offset length = extent->length < room ? extent->length : room;
        struct block_piece piece = {(uint32_t)start, (uint32_t)length};
        if (!make_room(aggregation, &aggregation->outgoing, &aggregation->outgoing_room, used + sizeof piece))
            return 0;
        memcpy(aggregation->outgoing + used, &piece, sizeof piece);
        used += sizeof piece;
        data += piece.length;
        extent->offset += length;
        extent->length -= length;
        if (!extent->length)
            aggregation->source->next++;
    }
    size_t length = (used + data - offset + 7) / 8 * 8;
    if (!count ||
        !make_room(aggregation, &aggregation->outgoing, &aggregation->outgoing_room, offset + length))
        return 0;
    memcpy(aggregation->outgoing + used, aggregation->source->bytes, data);
    memset(aggregation->outgoing + used + data, 0, offset + length - (used + data));
    memcpy(aggregation->outgoing + offset, &count, sizeof count);
    aggregation->source->bytes += data;
    return length;
}

static void unpack_message(struct aggregation *aggregation, const char *message)
{
    const struct block_piece *piece = (const struct block_piece *)(message + sizeof(uint64_t));
    const struct block_piece *end = piece + *(const uint64_t *)message;
    for (const char *bytes = (const char *)end; piece < end; bytes += piece++->length) {
        memcpy(aggregation->part + piece->start, bytes, piece->length);
        for (uint32_t at = piece->start, stop = at + piece->length, bits; at < stop; at += bits) {
            bits = 64 - at % 64 < stop - at ? 64 - at % 64 : stop - at;
            aggregation->filled[at / 64] |= UINT64_MAX >> (64 - bits) << at % 64;
        }
    }
}

/* The first byte from `at` on that is filled, or that is not. */
static MPI_Offset find_byte(const struct aggregation *aggregation, MPI_Offset at, bool filled)
{
    for (; at < aggregation->part_bytes; at = at / 64 * 64 + 64) {
        uint64_t word = (filled ? aggregation->filled[at / 64] : ~aggregation->filled[at / 64]) >> at % 64;
        if (word)
            return at + __builtin_ctzll(word);
    }
    return aggregation->part_bytes;
}

/* The aggregators are spread evenly over the ranks, and take the file's parts in turn. So each keeps to the
 * same stripes. */
static int aggregator_of(const struct aggregation *aggregation, MPI_Offset part)
{
    return (int)(part % aggregation->aggregator_count * aggregation->file->comm->size /
                 aggregation->aggregator_count);
}

void aggregation_pack(struct aggregation *aggregation, MPI_Offset start)
{
    const struct comm *comm = aggregation->file->comm;
    if (!aggregation->sent) {
        aggregation->sent = memory_zeroed(4 * (size_t)comm->size, sizeof *aggregation->sent);
        aggregation->sent_at = aggregation->sent + comm->size;
        aggregation->received = aggregation->sent_at + comm->size;
        aggregation->received_at = aggregation->received + comm->size;
    }
    MPI_Count total = 0;
    MPI_Offset first_part = start / aggregation->part_bytes;
    for (MPI_Offset part = first_part; part < first_part + aggregation->aggregator_count; part++) {
        int rank = aggregator_of(aggregation, part);
        aggregation->sent_at[rank] = total;
        aggregation->sent[rank] = (MPI_Count)pack_message(aggregation, part, (size_t)total);
        total += aggregation->sent[rank];
        if (rank == comm->rank)
            aggregation->own_part = part;
    }
}

MPI_Count aggregation_make_room(struct aggregation *aggregation)
{
    MPI_Count total = 0;
    for (int rank = 0; rank < aggregation->file->comm->size; total += aggregation->received[rank++])
        aggregation->received_at[rank] = total;
    if (total && make_room(aggregation, &aggregation->incoming, &aggregation->incoming_room, (size_t)total))
        allocate_part(aggregation);
    return total;
}

void aggregation_write_part(struct aggregation *aggregation, struct independent_access *outcome)
{
    for (int rank = 0; rank < aggregation->file->comm->size; rank++)
        if (aggregation->received[rank])
            unpack_message(aggregation, aggregation->incoming + aggregation->received_at[rank]);
    MPI_Offset part_start = aggregation->own_part * aggregation->part_bytes;
    for (MPI_Offset start, end = 0; (start = find_byte(aggregation, end, true)) < aggregation->part_bytes;) {
        end = find_byte(aggregation, start, false);
        struct file_extent extent = {part_start + start, end - start};
        if (!independent_write_extent(aggregation->file, outcome, extent, aggregation->part + start))
            break;
    }
    memset(aggregation->filled, 0, filled_bytes(aggregation));
}

void aggregation_free_memory(struct aggregation *aggregation)
{
    free(aggregation->outgoing);
    free(aggregation->incoming);
    free(aggregation->filled);
    free(aggregation->sent);
}
