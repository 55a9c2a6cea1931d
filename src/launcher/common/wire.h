/* The stream of messages between the front end and one agent. Sending never blocks. Between machines each
 * message is encrypted and authenticated. The caller owns the structure, and the wire owns the descriptor.
 * Only the thread of the default libev loop may call this. */
#pragma once

#include "launcher/common/bytes.h"
#include "launcher/common/protocol.h"

#include <ev.h>
#include <sodium.h>

enum { WIRE_FRAME_LIMIT = 64 << 20, WIRE_KEY_BYTES = crypto_aead_chacha20poly1305_ietf_KEYBYTES };

struct wire;

/* The payload is not aligned, and is valid only during the call, which may close the wire. */
typedef void wire_receiver(struct wire *wire, const struct wire_message *message, const char *payload,
                           size_t bytes);

struct wire_keys {
    uint8_t sending[WIRE_KEY_BYTES];
    uint8_t receiving[WIRE_KEY_BYTES];
};

struct wire {
    wire_receiver *received;
    void (*broke)(struct wire *wire); /* the peer has closed it or sent nonsense; it is closed by now */
    int error; /* why it broke: an errno value, EBADMSG for nonsense, or 0 if the peer closed it */
    bool is_open;
    bool is_sealed;
    ev_io reader;
    ev_io writer;
    struct bytes incoming;
    struct bytes outgoing;
    struct wire_keys keys;
    uint64_t sent_count;
    uint64_t received_count;
};

/* Set the two callbacks first. `keys` is NULL for a socket that no other process can reach. */
void wire_open(struct wire *wire, int descriptor, const struct wire_keys *keys);
/* Does nothing on a closed wire. */
void wire_send(struct wire *wire, struct wire_message message, const void *payload, size_t bytes);
/* Blocks until all is sent, but not if nothing moves for that long. -1 is no limit. */
void wire_flush(struct wire *wire, int milliseconds);
void wire_close(struct wire *wire);
