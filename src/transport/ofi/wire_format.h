/* The wire format. One libfabric message is a packet: a header, and in a data packet one or more records,
 * each of which is a frame or a step of a get. If the header announces a zero-copy payload, the next message
 * is that and no packet. The format's version is the handshake's. Any thread may call these. */
#pragma once

#include "transport/channel.h"

enum packet_kind {
    PACKET_DATA,         /* the only kind that is numbered, and sent again if it is lost */
    PACKET_ACK,          /* has only the header's `ack` to tell */
    PACKET_PROBE,        /* asks for an answer; `sequence` is the probe's number */
    PACKET_PROBE_ANSWER, /* repeats that number */
    PACKET_REQUEST,      /* FI_EP_RDM only: the handshake's request and the sender's address follow */
    PACKET_REFUSAL,      /* FI_EP_RDM only: the handshake's refusal follows */
    PACKET_KINDS,
};

struct packet_header {
    uint64_t token; /* names the connection; only its two ends can work it out */
    uint32_t sequence;
    uint32_t ack; /* the sequence number of the first data packet that the sender has not taken in */
    uint32_t zcopy_bytes;
    uint16_t kind;
    uint16_t wants_ack;
};

enum record_kind {
    RECORD_FRAME,
    RECORD_ADDRESS,    /* its payload is where the sender listens, for connecting again */
    RECORD_CLOSE,      /* the sender's last record */
    RECORD_GET,        /* asks for the bytes of one of the peer's regions */
    RECORD_GET_DONE,   /* answers it, after all its bytes */
    RECORD_GET_DENIED, /* answers it too: the bytes will not all come, and the region is no longer being read
                        */
    RECORD_GET_ABORT,  /* asks for that answer */
    RECORD_KINDS,
};

struct ofi_get_request {
    uint64_t region;  /* the sender's */
    uint64_t address; /* with the key, names the destination of a write */
    uint64_t key;     /* or is the tag of a message to a bulk endpoint */
    uint64_t bytes;
};

/* The payload follows, and is aligned to RECORD_ALIGNMENT if the packet is. */
struct ofi_record {
    uint32_t kind;
    uint32_t payload_bytes;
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
    return (sizeof(struct ofi_record) + payload_bytes + RECORD_ALIGNMENT - 1) &
           ~(size_t)(RECORD_ALIGNMENT - 1);
}

/* The header at the start of these aligned bytes, or NULL unless it is whole and valid. */
static inline const struct packet_header *packet_header_parse(const void *bytes, size_t length)
{
    const struct packet_header *header = bytes;
    if (length < sizeof *header || header->kind >= PACKET_KINDS)
        return NULL;
    return header->zcopy_bytes <= (header->kind == PACKET_DATA ? ZCOPY_LIMIT : 0) ? header : NULL;
}

/* The same for a record. */
static inline const struct ofi_record *record_parse(const void *bytes, size_t length)
{
    const struct ofi_record *record = bytes;
    if (length < sizeof *record || record->kind >= RECORD_KINDS ||
        record->payload_bytes > RECORD_PAYLOAD_LIMIT)
        return NULL;
    return record_size(record->payload_bytes) <= length ? record : NULL;
}
