#include "core/io/collective_write.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "core/coll/coll.h"
#include "core/io/file_view.h"
#include "core/io/independent_io.h"
#include "core/runtime/error_detail.h"

#include <errno.h>

enum { LARGE_PIECE = 64 * 1024, BATCH = 4096 };

/* Within one part. A message is a count of pieces, those pieces, and their bytes. */
struct block_piece {
    uint32_t start, length;
};

struct two_phase_write {
    struct file *file;
    int aggregator_count;
    MPI_Offset part_bytes;
    MPI_Offset position, left; /* of what has not been listed */
    const char *bytes;         /* the first that has not been sent */
    struct file_extent extents[BATCH];
    size_t next, count;
    char *outgoing, *incoming, *part;
    uint64_t *filled; /* a bit for each byte of `part`, which lies behind it */
    size_t outgoing_room, incoming_room;
    int error;        /* this rank's own, until it is shared */
    MPI_Count *sizes; /* four arrays: the bytes and offsets of what is sent and received */
};

/* NULL at the end. */
static struct file_extent *current_extent(struct two_phase_write *exchange)
{
    if (exchange->next == exchange->count && exchange->left) {
        exchange->next = 0;
        exchange->count = view_list_extents(&exchange->file->view, exchange->position, exchange->left,
                                            exchange->extents, BATCH);
        for (size_t i = 0; i < exchange->count; i++) {
            exchange->position += exchange->extents[i].length;
            exchange->left -= exchange->extents[i].length;
        }
    }
    return exchange->next < exchange->count ? &exchange->extents[exchange->next] : NULL;
}

static bool make_room(struct two_phase_write *exchange, char **memory, size_t *room, size_t bytes)
{
    if (exchange->error || bytes <= *room)
        return !exchange->error;
    size_t larger = bytes > 2 * *room ? bytes : 2 * *room;
    char *moved = realloc(*memory, larger);
    if (!moved) {
        exchange->error = error_detail(MPI_ERR_NO_MEM, "cannot allocate %zu bytes for a collective write: %s",
                                       larger, limit_explain(ENOMEM, LIMIT_MEMORY, larger).text);
        return false;
    }
    *memory = moved;
    *room = larger;
    return true;
}

static size_t filled_bytes(const struct two_phase_write *exchange)
{
    return ((size_t)exchange->part_bytes + 63) / 64 * sizeof *exchange->filled;
}

static void allocate_part(struct two_phase_write *exchange)
{
    char *memory = NULL;
    size_t room = 0;
    if (!exchange->part)
        make_room(exchange, &memory, &room, filled_bytes(exchange) + (size_t)exchange->part_bytes);
    if (!memory)
        return;
    exchange->filled = memset(memory, 0, filled_bytes(exchange));
    exchange->part = memory + filled_bytes(exchange);
}

/* Writes the message for the part with this number at this offset of `outgoing`, and returns its length. */
static size_t pack_message(struct two_phase_write *exchange, MPI_Offset part, size_t offset)
{
    uint64_t count = 0;
    size_t used = offset + sizeof count, data = 0;
    /* Unsigned, since the last parts of a stretch may lie beyond the greatest offset. */
    uint64_t part_start = (uint64_t)part * (uint64_t)exchange->part_bytes;
    for (struct file_extent *extent; (extent = current_extent(exchange)) &&
                                     (uint64_t)extent->offset - part_start < (uint64_t)exchange->part_bytes;
         count++) {
        MPI_Offset start = extent->offset - (MPI_Offset)part_start;
        MPI_Offset room = exchange->part_bytes - start;
        MPI_Offset length = extent->length < room ? extent->length : room;
        struct block_piece piece = {(uint32_t)start, (uint32_t)length};
        if (!make_room(exchange, &exchange->outgoing, &exchange->outgoing_room, used + sizeof piece))
            return 0;
        memcpy(exchange->outgoing + used, &piece, sizeof piece);
        used += sizeof piece;
        data += piece.length;
        extent->offset += length;
        extent->length -= length;
        if (!extent->length)
            exchange->next++;
    }
    size_t length = (used + data - offset + 7) / 8 * 8;
    if (!count || !make_room(exchange, &exchange->outgoing, &exchange->outgoing_room, offset + length))
        return 0;
    memcpy(exchange->outgoing + used, exchange->bytes, data);
    memset(exchange->outgoing + used + data, 0, offset + length - (used + data));
    memcpy(exchange->outgoing + offset, &count, sizeof count);
    exchange->bytes += data;
    return length;
}

static void unpack_message(struct two_phase_write *exchange, const char *message)
{
    const struct block_piece *piece = (const struct block_piece *)(message + sizeof(uint64_t));
    const struct block_piece *end = piece + *(const uint64_t *)message;
    for (const char *bytes = (const char *)end; piece < end; bytes += piece++->length) {
        memcpy(exchange->part + piece->start, bytes, piece->length);
        for (uint32_t at = piece->start, stop = at + piece->length, bits; at < stop; at += bits) {
            bits = 64 - at % 64 < stop - at ? 64 - at % 64 : stop - at;
            exchange->filled[at / 64] |= UINT64_MAX >> (64 - bits) << at % 64;
        }
    }
}

/* The first byte from `at` on that is filled, or that is not. */
static MPI_Offset find_byte(const struct two_phase_write *exchange, MPI_Offset at, bool filled)
{
    for (; at < exchange->part_bytes; at = at / 64 * 64 + 64) {
        uint64_t word = (filled ? exchange->filled[at / 64] : ~exchange->filled[at / 64]) >> at % 64;
        if (word)
            return at + __builtin_ctzll(word);
    }
    return exchange->part_bytes;
}

static int write_part(struct two_phase_write *exchange, MPI_Offset part_start)
{
    int error = MPI_SUCCESS;
    for (MPI_Offset start, end = 0;
         !error && (start = find_byte(exchange, end, true)) < exchange->part_bytes;) {
        end = find_byte(exchange, start, false);
        error = independent_write_extent(
            exchange->file, (struct file_extent){part_start + start, end - start}, exchange->part + start);
    }
    memset(exchange->filled, 0, filled_bytes(exchange));
    return error;
}

/* The aggregators are spread evenly over the ranks, and take the file's parts in turn. So each keeps to the
 * same stripes. */
static int aggregator_of(const struct two_phase_write *exchange, MPI_Offset part)
{
    return (int)(part % exchange->aggregator_count * exchange->file->comm->size / exchange->aggregator_count);
}

/* Writes one part for each aggregator. Returns an error that ends the call. One of writing is kept, to be
 * shared in the next step. */
static int write_stretch(struct two_phase_write *exchange, MPI_Offset first_part)
{
    struct comm *comm = exchange->file->comm;
    int size = comm->size;
    MPI_Count *sent = exchange->sizes;
    MPI_Count *sent_at = sent + size;
    MPI_Count *received = sent_at + size;
    MPI_Count *received_at = received + size;
    MPI_Count total = 0;
    MPI_Offset own_part = 0;
    for (MPI_Offset part = first_part; part < first_part + exchange->aggregator_count; part++) {
        int rank = aggregator_of(exchange, part);
        sent_at[rank] = total;
        sent[rank] = (MPI_Count)pack_message(exchange, part, (size_t)total);
        total += sent[rank];
        if (rank == comm->rank)
            own_part = part;
    }
    int error = coll_scope_alltoall(sent, received, sizeof *sent, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error)
        return error;
    total = 0;
    for (int rank = 0; rank < size; total += received[rank++])
        received_at[rank] = total;
    if (total && make_room(exchange, &exchange->incoming, &exchange->incoming_room, (size_t)total))
        allocate_part(exchange);
    error = file_share_error(exchange->file, exchange->error);
    if (error)
        return error;
    error = coll_scope_alltoallv(exchange->outgoing, sent, sent_at, exchange->incoming, received, received_at,
                                 comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error || !total)
        return error;
    for (int rank = 0; rank < size; rank++)
        if (received[rank])
            unpack_message(exchange, exchange->incoming + received_at[rank]);
    exchange->error = write_part(exchange, own_part * exchange->part_bytes);
    return MPI_SUCCESS;
}

static int write_in_two_phases(struct two_phase_write *exchange)
{
    struct comm *comm = exchange->file->comm;
    int error = MPI_SUCCESS;
    exchange->sizes = memory_zeroed(4 * (size_t)comm->size, sizeof *exchange->sizes);
    while (!error) {
        MPI_Offset start = current_extent(exchange) ? current_extent(exchange)->offset : INT64_MAX;
        error = coll_scope_allreduce(MPI_IN_PLACE, &start, 1, MPI_INT64_T, MPI_MIN, comm, COLL_LOCAL_GROUP,
                                     &coll_blocking);
        if (error || start == INT64_MAX)
            break;
        error = write_stretch(exchange, start / exchange->part_bytes);
    }
    /* No rank returns before its bytes are in the file, whoever wrote them. */
    return error ? error : file_share_error(exchange->file, exchange->error);
}

int collective_write(struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length)
{
    struct two_phase_write *exchange = memory_zeroed(1, sizeof *exchange);
    exchange->file = file;
    exchange->position = position;
    exchange->left = length;
    exchange->bytes = bytes;
    current_extent(exchange);
    bool is_scattered = exchange->count > 1 &&
                        (length - exchange->left) / (MPI_Offset)exchange->count < LARGE_PIECE &&
                        file->hints.collective_buffering;
    /* Ranks that were given different hints must still divide the file in one way. */
    enum { IS_SCATTERED, AGGREGATOR_COUNT, PART_BYTES, CHOICE_COUNT };
    int choices[CHOICE_COUNT] = {[IS_SCATTERED] = is_scattered,
                                 [AGGREGATOR_COUNT] =
                                     file_hints_aggregator_count(&file->hints, file->comm->size),
                                 [PART_BYTES] = file_hints_part_bytes(&file->hints)};
    int error = coll_scope_allreduce(MPI_IN_PLACE, choices, CHOICE_COUNT, MPI_INT, MPI_MAX, file->comm,
                                     COLL_LOCAL_GROUP, &coll_blocking);
    exchange->aggregator_count = choices[AGGREGATOR_COUNT];
    exchange->part_bytes = choices[PART_BYTES];
    if (!error)
        error = choices[IS_SCATTERED]
                    ? write_in_two_phases(exchange)
                    : file_share_error(file, independent_write(file, position, bytes, length));
    free(exchange->outgoing);
    free(exchange->incoming);
    free(exchange->filled);
    free(exchange->sizes);
    free(exchange);
    return error;
}
