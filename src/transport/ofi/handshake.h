/* How both ends of a connection prove that they know the key of the listener's world: when it is made, and
 * each time that one of them connects again. On FI_EP_MSG the proofs travel in libfabric's connection request
 * and in its answer, so a client without the key never gets an endpoint. No I/O happens here.
 *
 * A recorded request must not be admitted again, yet the listener remembers only its latest nonces. So a
 * request says how many the listener had admitted when it was made. If more have come since than are
 * remembered, it is refused with the present count, and a peer that has the key asks again with that. The
 * later requests of a connection have the same nonce, and a rising number.
 *
 * Calls for one acceptor come from one thread at a time. */
#pragma once

#include "base/process_id.h"

#include <stddef.h>

enum { HANDSHAKE_VERSION = 3, HANDSHAKE_PROOF_BYTES = 16, HANDSHAKE_NONCES_KEPT = 1024 };

enum request_kind {
    REQUEST_NEW,            /* may be repeated, if the answer did not come */
    REQUEST_FROM_CONNECTOR, /* these two are for a connection that both ends have had */
    REQUEST_FROM_LISTENER,
};

struct ofi_request {
    uint16_t version;
    uint16_t kind;
    uint32_t admitted_before; /* as far as the connecting side knows; 0 at first */
    uint64_t nonce;
    struct process_id connector;
    uint32_t attempt;
    uint8_t proof[HANDSHAKE_PROOF_BYTES]; /* covers the above, and the listener */
};

/* Without the padding, since InfiniBand has room for only 55 bytes in a request. */
enum { REQUEST_BYTES = offsetof(struct ofi_request, proof) + HANDSHAKE_PROOF_BYTES };

struct ofi_acceptance {
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
};

enum refusal_reason {
    REFUSAL_NONE,    /* what came is no refusal: perhaps nobody listens */
    REFUSAL_FINAL,   /* the connection is not known, or not wanted */
    REFUSAL_STALE,   /* ask again, with `admitted` */
    REFUSAL_CROSSED, /* both ends are connecting again, and the connector's request wins */
};

struct ofi_refusal {
    uint32_t reason;
    uint32_t admitted;
};

/* What one end knows of a connection. */
struct handshake {
    struct process_id connector, listener;
    struct world_key key;
    uint64_t nonce;
    uint64_t token; /* for the header of each packet */
    bool is_connector;
    uint32_t admitted_before;
    uint32_t own_attempts, peer_attempts;
    struct ofi_acceptance expected; /* the only answer to the latest request that will do */
};

void handshake_begin(struct handshake *handshake, struct process_id connector, struct process_id listener,
                     const struct world_key *key);
/* `was_accepted` tells whether an earlier request of the connector's was. */
void handshake_make_request(struct handshake *handshake, bool was_accepted, struct ofi_request *request);
/* Here and below, bytes past the message are ignored: some providers pad it. */
bool handshake_is_acceptance(const struct handshake *handshake, const void *bytes, size_t length);
/* REFUSAL_STALE only if it has raised the count, so that another request is worth making. */
enum refusal_reason handshake_read_refusal(struct handshake *handshake, const void *bytes, size_t length);

/* The listener's side. Start it with none admitted. */
struct ofi_acceptor {
    struct process_id self;
    struct world_key key;
    uint32_t admitted;
    uint64_t nonces[HANDSHAKE_NONCES_KEPT]; /* a ring of those admitted last */
};

bool handshake_parse_request(const void *bytes, size_t length, struct ofi_request *request);

enum admission { ADMISSION_DENIED, ADMISSION_STALE, ADMISSION_GRANTED };
/* For a request whose nonce no connection has. Unless it is denied, `handshake` is filled in. */
enum admission handshake_admit(struct ofi_acceptor *acceptor, const struct ofi_request *request,
                               struct handshake *handshake);
/* For one that has this connection's nonce. */
bool handshake_admit_again(struct handshake *handshake, const struct ofi_request *request);
void handshake_make_acceptance(const struct handshake *handshake, const struct ofi_request *request,
                               struct ofi_acceptance *acceptance);
void handshake_forget_key(struct world_key *key);
