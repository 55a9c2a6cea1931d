/* What one rank does with the bytes of a collective write in two phases. The file is taken a stretch at a
 * time, which has one part for each aggregator. A rank packs a message for each part in which it has pieces.
 * An aggregator puts the messages together, and writes its part in as few calls as the holes allow. The
 * caller owns the structure and moves the messages. One thread at a time may call, without the global lock.
 */
#pragma once

#include "core/io/independent_io.h"

enum { AGGREGATION_BATCH = 1024 };

/* The pieces that have not been packed. */
struct piece_source {
    MPI_Offset position, left; /* of what has not been listed */
    const char *bytes;
    size_t next, count;
    struct file_extent extents[AGGREGATION_BATCH];
};

/* Starts zeroed but for the first four fields. */
struct aggregation {
    const struct file *file;
    struct piece_source *source;
    int aggregator_count;
    MPI_Offset part_bytes;
    MPI_Count *sent, *sent_at, *received, *received_at; /* bytes and offsets, by rank */
    char *outgoing, *incoming;
    size_t missing_bytes; /* the size of memory that could not be allocated, or 0 */

    /* The rest is private. */
    size_t outgoing_room, incoming_room;
    MPI_Offset own_part;
    char *part;
    uint64_t *filled; /* a bit for each byte of `part`, which lies behind it */
};

/* The first piece of the source, or NULL. */
struct file_extent *aggregation_next_piece(struct aggregation *aggregation);
/* Sets `outgoing`, `sent` and `sent_at`, for the stretch whose first part has this byte of the file. */
void aggregation_pack(struct aggregation *aggregation, MPI_Offset start);
/* Sets `incoming` and `received_at`, from `received`. Returns how many bytes will come. */
MPI_Count aggregation_make_room(struct aggregation *aggregation);
/* Writes what has come. An error is left in `outcome`. */
void aggregation_write_part(struct aggregation *aggregation, struct independent_access *outcome);
void aggregation_free_memory(struct aggregation *aggregation);
