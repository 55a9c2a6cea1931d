/* How a process of this host is found, and how another proves to it that it knows the key of its world. No
 * I/O happens here. Any thread may call these. */
#pragma once

#include "base/process_id.h"

#include <sodium.h>
#include <sys/socket.h>
#include <sys/un.h>

/* What it takes to reach one process. It follows from the key of that process's world, which it does not give
 * away. The names are abstract, and nobody without the key can guess them, and so take them first. */
struct shm_address {
    unsigned char listener_name[16];
    unsigned char wakeup_name[16];
    unsigned char key[crypto_generichash_KEYBYTES];
};

enum shm_socket { SHM_LISTENER, SHM_WAKEUP };

/* The one message on a connection; the sender's segment comes with it. Has no padding. */
struct shm_handshake {
    struct process_id from;
    struct process_id to;
    struct shm_address from_address;
    uint64_t id_location; /* where `from` lies in the sender's own memory; see cma.c */
    uint32_t capacity;    /* of the segment */
    uint16_t index;       /* of the sender's pair: its ring's control, and its bit of the doorbell */
    uint16_t first_cell;
    unsigned char proof[crypto_generichash_BYTES]; /* covers the above */
};

struct shm_address shm_address_of(struct process_id id, const struct world_key *key);
/* Returns the length of the name. */
socklen_t shm_address_name(const struct shm_address *address, enum shm_socket socket,
                           struct sockaddr_un *name);

void shm_handshake_sign(struct shm_handshake *handshake, const struct shm_address *receiver);
bool shm_handshake_is_valid(const struct shm_handshake *handshake, struct process_id self,
                            const struct shm_address *own_address);
