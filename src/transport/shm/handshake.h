/* How a process of this host is found, and how the one that connects proves that it knows the key of the
 * listener's world. No I/O happens here. Any thread may call these. */
#pragma once

#include "base/process_id.h"

#include <sodium.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The one message on a new socket; the memfd comes with it. Has no padding. */
struct shm_handshake {
    uint32_t version;
    uint32_t bulk_size;
    struct process_id from;
    struct process_id to;
    unsigned char proof[crypto_generichash_BYTES]; /* covers the above */
};

/* Where the process is_reading: an abstract name that nobody without the key can guess, and so take first.
 * Returns its length. */
socklen_t shm_handshake_address(struct process_id id, const struct world_key *key,
                                struct sockaddr_un *address);

struct shm_handshake shm_handshake_make(struct process_id from, struct process_id to,
                                        const struct world_key *key, uint32_t bulk_size);
bool shm_handshake_is_valid(const struct shm_handshake *handshake, struct process_id self,
                            const struct world_key *key);
