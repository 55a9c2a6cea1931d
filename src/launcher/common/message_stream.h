/* The stream of messages between the front end and one agent. Sending never blocks. Between machines each
 * message is encrypted and authenticated. The caller owns the structure, and the stream owns the descriptor.
 * Only the thread of the default libev loop may call this. */
#pragma once

#include "launcher/common/agent_protocol.h"
#include "launcher/common/byte_buffer.h"

#include <ev.h>
#include <sodium.h>

enum {
    MESSAGE_STREAM_MAX_FRAME = 64 << 20,
    MESSAGE_STREAM_KEY_BYTES = crypto_aead_chacha20poly1305_ietf_KEYBYTES
};

struct message_stream;

/* The payload is not aligned, and is valid only during the call, which may close the stream. */
typedef void message_stream_receiver(struct message_stream *stream, const struct agent_message *message,
                                     const char *payload, size_t bytes);

struct message_stream_keys {
    uint8_t sending[MESSAGE_STREAM_KEY_BYTES];
    uint8_t receiving[MESSAGE_STREAM_KEY_BYTES];
};

struct message_stream {
    message_stream_receiver *on_message;
    void (*on_broken)(
        struct message_stream *stream); /* the peer has closed it or sent nonsense; it is closed by now */
    void (*on_written)(struct message_stream *stream); /* after each write; it may send. May be NULL */
    int write_error; /* the first errno value that a write has met, which the reads then do not */
    int error;       /* why it broke: an errno value, EBADMSG for nonsense, or 0 if the peer closed it */
    bool is_open;
    bool is_encrypted;
    ev_io reader;
    ev_io writer;
    struct byte_buffer incoming;
    struct byte_buffer outgoing;
    struct message_stream_keys keys;
    uint64_t sent_count;
    uint64_t received_count;
};

/* Set the callbacks first. `keys` is NULL for a socket that no other process can reach. */
void message_stream_open(struct message_stream *stream, int descriptor,
                         const struct message_stream_keys *keys);
/* Does nothing on a closed stream. */
void message_stream_send(struct message_stream *stream, struct agent_message message, const void *payload,
                         size_t bytes);
/* The same for bytes that go as they are, ahead of the first message. */
void message_stream_send_token(struct message_stream *stream, const void *token, size_t bytes);
/* Blocks until all is sent, but not if nothing moves for that long. -1 is no limit. */
void message_stream_flush(struct message_stream *stream, int milliseconds);
void message_stream_close(struct message_stream *stream);
