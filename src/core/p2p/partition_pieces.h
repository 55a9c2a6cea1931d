/* What the two sides of a partitioned operation share. A piece is a run of partitions that became ready
 * together. It travels as an announcement of its place, which holds its bytes if they are few, and is
 * otherwise followed by a message with them. Each of the two kinds has one envelope, so they match in order,
 * and the two sides may divide the buffer differently. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"

#include <limits.h>

enum { ANNOUNCED_BYTES = 256 };

struct announcement {
    MPI_Count offset, length; /* of the piece, in the packed form of the sender's buffer */
    MPI_Count total;          /* of all pieces of one start */
    char bytes[ANNOUNCED_BYTES];
};
enum { ANNOUNCEMENT_HEADER_BYTES = offsetof(struct announcement, bytes) };

/* One message of an operation, which owns it. */
struct piece_transfer {
    struct transfer transfer;
    struct partitioned *operation;
    void (*on_complete)(struct piece_transfer *piece); /* may be NULL */
    struct piece_transfer *prev, *next;
    struct announcement announcement;
};

struct partitioned {
    struct transfer transfer; /* only its request, and its envelope, which has no peer for MPI_PROC_NULL */
    struct buffer buffer;
    MPI_Count partition_count; /* of elements */
    int partitions;
    bool sending;

    /* Of the present start. */
    struct piece_transfer *under_way;
    bool expects_more; /* pieces */
    bool is_held;
    int error;                                     /* the first */
    void (*resume)(struct partitioned *operation); /* optional; starts the transfers that are due */

    /* Of a send. */
    struct piece_transfer *failure_watch;
    int unready;
    bool *is_ready;

    /* Of a receive. */
    bool awaits_announcement;
    MPI_Count announced_bytes, total_bytes;
    MPI_Count *arrived_bytes; /* of each partition */
};

static inline MPI_Count partitioned_bytes(const struct partitioned *operation)
{
    return operation->buffer.count * operation->buffer.datatype->size;
}

/* No message with only the application's data has so high a source, so the fault `flip` can tell which have
 * a header to spare. */
enum { FIRST_SOURCE_OF_ANNOUNCEMENTS = INT_MAX / 2 };

static inline struct envelope announcement_envelope(const struct partitioned *operation)
{
    struct envelope envelope = operation->transfer.envelope;
    envelope.source += FIRST_SOURCE_OF_ANNOUNCEMENTS;
    return envelope;
}

static inline bool is_source_of_announcement(int source)
{
    return source >= FIRST_SOURCE_OF_ANNOUNCEMENTS;
}

/* These elements of its buffer. */
struct buffer partitioned_elements(const struct partitioned *operation, MPI_Count first, MPI_Count count);

/* Transfers are started only between these two, since one may complete at once. The second completes the
 * operation if nothing is left, and may thereby free it. */
void partitioned_hold(struct partitioned *operation);
void partitioned_let_go(struct partitioned *operation);

/* The caller starts its transfer. It is freed when that completes. */
struct piece_transfer *piece_transfer_create(struct partitioned *operation,
                                             void (*on_complete)(struct piece_transfer *piece));
