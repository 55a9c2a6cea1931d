/* The wire format. One libfabric message, a packet, holds one or more records, each of which is a frame or a
 * step of a get (rdma.h). If the last has a zero-copy payload, the next message is that and no packet. Its
 * version is the handshake's. Any thread may call these. */
#pragma once

#include "transport/channel.h"

enum record_kind {
    RECORD_FRAME,
    RECORD_GET,        /* asks the peer to write one of its regions into this process's memory */
    RECORD_GET_DONE,   /* answers the oldest unanswered request, after all its bytes */
    RECORD_GET_DENIED, /* answers it too: the region is deregistered */
    RECORD_KINDS,
};

struct ofi_get_request {
    uint64_t region;  /* the sender's */
    uint64_t address; /* with the key, names the destination */
    uint64_t key;
    uint64_t bytes;
};

/* The payload follows, padded to RECORD_ALIGNMENT. */
struct ofi_record {
    uint32_t sequence; /* counts a connection's records, so that a gap cannot pass unseen */
    uint32_t kind;
    uint32_t payload_bytes;
    uint32_t zcopy_bytes;
    union {
        uint8_t header[FRAME_HEADER_BYTES];
        struct ofi_get_request request;
    };
};

enum {
    RECORD_ALIGNMENT = 16,
    /* The kernel handles up to 64 KiB as one socket buffer, headers included, and a byte more costs it a
       second. */
    RECORD_PAYLOAD_LIMIT = 65536 - 512,
    ZCOPY_LIMIT = CHANNEL_MAX_EAGER_LIMIT,
    PACKET_BYTES = RECORD_PAYLOAD_LIMIT + 192, /* a few small records can go with the largest */
};

static inline size_t record_size(size_t payload_bytes)
{
    return sizeof(struct ofi_record) +
           ((payload_bytes + RECORD_ALIGNMENT - 1) & ~(size_t)(RECORD_ALIGNMENT - 1));
}

/* The record at the start of these aligned bytes, or NULL unless it is whole, valid and the one expected. */
static inline const struct ofi_record *record_parse(const void *bytes, size_t length, uint32_t sequence)
{
    const struct ofi_record *record = bytes;
    if (length < sizeof *record || record->sequence != sequence || record->kind >= RECORD_KINDS)
        return NULL;
    if (record->payload_bytes > RECORD_PAYLOAD_LIMIT || record_size(record->payload_bytes) > length)
        return NULL;
    if (!record->zcopy_bytes)
        return record;
    bool is_last = record_size(record->payload_bytes) == length;
    return is_last && record->kind == RECORD_FRAME && record->zcopy_bytes <= ZCOPY_LIMIT ? record : NULL;
}
