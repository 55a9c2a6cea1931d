/* How both ends of a connection prove that they know the key of the listener's world. The proofs travel in
 * libfabric's connection request and in its answer, so a stranger never gets an endpoint. No I/O happens
 * here. Calls for one doorman come from one thread at a time. */
#pragma once

#include "base/identity.h"

#include <stddef.h>

enum { HANDSHAKE_VERSION = 1, HANDSHAKE_NONCE_BYTES = 12, HANDSHAKE_PROOF_BYTES = 16 };

/* Has no padding. InfiniBand has room for 55 bytes in a request. */
struct greeting {
    uint32_t version;
    uint8_t nonce[HANDSHAKE_NONCE_BYTES];
    struct process_id caller;
    uint8_t proof[HANDSHAKE_PROOF_BYTES]; /* covers the above, and the process that is called */
};

struct welcome {
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
};

/* The caller's side: makes a fresh greeting, and the only answer that will do. */
void handshake_greet(struct process_id caller, struct process_id called, const struct world_key *key,
                     struct greeting *greeting, struct welcome *expected);
/* Here and below, bytes past the message are ignored: some providers pad it. */
bool handshake_is_welcome(const struct welcome *expected, const void *bytes, size_t length);

/* The listener's side. Start it with no visitors. */
struct doorman {
    struct process_id self;
    struct world_key key;
    struct visitor *visitors; /* the nonces that it has admitted, so that none is admitted twice */
};

bool handshake_admit(struct doorman *doorman, const void *bytes, size_t length, struct process_id *caller,
                     struct welcome *welcome);
void handshake_dismiss(struct doorman *doorman);
