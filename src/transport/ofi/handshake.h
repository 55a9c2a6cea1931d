/* How both ends of a connection prove that they know the key of the listener's world. The proofs travel in
 * libfabric's connection request and in its answer, so a client without the key never gets an endpoint. No
 * I/O happens here.
 *
 * A recorded request must not be admitted again, yet the listener remembers only its latest nonces. So a
 * request says how many the listener had admitted when it was made. If more have come since than are
 * remembered, it is refused with the present count, and a peer that has the key asks again with that.
 *
 * Calls for one acceptor come from one thread at a time. */
#pragma once

#include "base/process_id.h"

#include <stddef.h>

enum { HANDSHAKE_VERSION = 2, HANDSHAKE_PROOF_BYTES = 16, HANDSHAKE_NONCES_KEPT = 1024 };

/* Has no padding. InfiniBand has room for 55 bytes in a request. */
struct ofi_request {
    uint32_t version;
    uint32_t admitted_before; /* as far as the connecting side knows; 0 at first */
    uint64_t nonce;
    struct process_id connector;
    uint8_t proof[HANDSHAKE_PROOF_BYTES]; /* covers the above, and the process that is connected to */
};

struct ofi_acceptance {
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
};

struct ofi_refusal {
    uint32_t admitted;
};

/* The connecting side: makes a fresh request, and the only answer that will do. */
void handshake_make_request(struct process_id connector, struct process_id target,
                            const struct world_key *key, uint32_t admitted_before,
                            struct ofi_request *request, struct ofi_acceptance *expected);
/* Here and below, bytes past the message are ignored: some providers pad it. */
bool handshake_is_acceptance(const struct ofi_acceptance *expected, const void *bytes, size_t length);
/* True if the refusal has raised the count, so that another request is worth making. */
bool handshake_read_refusal(const void *bytes, size_t length, uint32_t *admitted_before);

/* The listener's side. Start it with none admitted. */
struct ofi_acceptor {
    struct process_id self;
    struct world_key key;
    uint32_t admitted;
    uint64_t nonces[HANDSHAKE_NONCES_KEPT]; /* a ring of those admitted last */
};

enum admission { ADMISSION_DENIED, ADMISSION_STALE, ADMISSION_GRANTED };
enum admission handshake_admit(struct ofi_acceptor *acceptor, const void *bytes, size_t length,
                               struct process_id *connector, struct ofi_acceptance *acceptance);
void handshake_forget_key(struct ofi_acceptor *acceptor);
