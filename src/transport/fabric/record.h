/* The wire format. One libfabric message, a packet, holds one or more records, each of which is a frame or a
 * step of a direct copy. If the last has an attachment, the next message is that and no packet. Its version
 * is the handshake's. Any thread may call these. */
#pragma once

#include "transport/channel.h"

enum record_kind {
    RECORD_FRAME,
    RECORD_PULL,   /* asks the peer to write one of its regions into this process's memory */
    RECORD_PUSHED, /* answers the oldest unanswered pull, after all its bytes */
    RECORD_DENIED, /* answers it too: the region is withdrawn */
    RECORD_KINDS,
};

struct pull {
    uint64_t region, address, key, bytes;
};

/* The payload follows, padded to RECORD_ALIGNMENT. */
struct record {
    uint32_t sequence; /* counts a connection's records, so that a gap cannot pass unseen */
    uint32_t kind;
    uint32_t payload_bytes, attached_bytes;
    union {
        uint8_t header[FRAME_HEADER_BYTES];
        struct pull pull;
    };
};

enum {
    RECORD_ALIGNMENT = 16,
    /* The kernel handles up to 64 KiB as one piece, headers included, and a byte more costs it a second. */
    RECORD_PAYLOAD_LIMIT = 65536 - 512,
    ATTACHMENT_LIMIT = CHANNEL_FRAMED_MOST,
    PACKET_BYTES = RECORD_PAYLOAD_LIMIT + 192, /* a few small records can go with the largest */
};

static inline size_t record_size(size_t payload_bytes)
{
    return sizeof(struct record) + ((payload_bytes + RECORD_ALIGNMENT - 1) & ~(size_t)(RECORD_ALIGNMENT - 1));
}

/* The record at the start of these aligned bytes, or NULL unless it is whole, valid and the one expected. */
static inline const struct record *record_parse(const void *bytes, size_t length, uint32_t sequence)
{
    const struct record *record = bytes;
    if (length < sizeof *record || record->sequence != sequence || record->kind >= RECORD_KINDS ||
        record->payload_bytes > RECORD_PAYLOAD_LIMIT || record_size(record->payload_bytes) > length)
        return NULL;
    if (record->attached_bytes &&
        (record->kind != RECORD_FRAME || record->attached_bytes > ATTACHMENT_LIMIT ||
         record_size(record->payload_bytes) < length))
        return NULL;
    return record;
}
