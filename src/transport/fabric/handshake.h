/* How both ends of a connection prove that they know the key of the listener's world. The proofs travel in
 * libfabric's connection request and in its answer, so a stranger never gets an endpoint. No I/O happens
 * here.
 *
 * A recorded greeting must not be admitted again, yet the listener remembers only its latest nonces. So a
 * greeting says how many the listener had admitted when it was made. If more have come since than are
 * remembered, it is refused with the present count, and a true caller greets again with that.
 *
 * Calls for one doorman come from one thread at a time. */
#pragma once

#include "base/process_id.h"

#include <stddef.h>

enum { HANDSHAKE_VERSION = 2, HANDSHAKE_PROOF_BYTES = 16, HANDSHAKE_NONCES_KEPT = 1024 };

/* Has no padding. InfiniBand has room for 55 bytes in a request. */
struct greeting {
    uint32_t version;
    uint32_t admitted_before; /* as far as the caller knows; 0 at first */
    uint64_t nonce;
    struct process_id caller;
    uint8_t proof[HANDSHAKE_PROOF_BYTES]; /* covers the above, and the process that is called */
};

struct welcome {
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
};

struct refusal {
    uint32_t admitted;
};

/* The caller's side: makes a fresh greeting, and the only answer that will do. */
void handshake_greet(struct process_id caller, struct process_id called, const struct world_key *key,
                     uint32_t admitted_before, struct greeting *greeting, struct welcome *expected);
/* Here and below, bytes past the message are ignored: some providers pad it. */
bool handshake_is_welcome(const struct welcome *expected, const void *bytes, size_t length);
/* True if the refusal has raised the count, so that another greeting is worth making. */
bool handshake_read_refusal(const void *bytes, size_t length, uint32_t *admitted_before);

/* The listener's side. Start it with none admitted. */
struct doorman {
    struct process_id self;
    struct world_key key;
    uint32_t admitted;
    uint64_t nonces[HANDSHAKE_NONCES_KEPT]; /* a ring of those admitted last */
};

enum admission { ADMISSION_DENIED, ADMISSION_STALE, ADMISSION_GRANTED };
enum admission handshake_admit(struct doorman *doorman, const void *bytes, size_t length,
                               struct process_id *caller, struct welcome *welcome);
void handshake_dismiss(struct doorman *doorman);
