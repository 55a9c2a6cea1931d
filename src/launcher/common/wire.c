#include "launcher/common/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A frame is its length as a uint32_t, a message, a payload and, if sealed, a tag. */
enum { TAG_BYTES = crypto_aead_chacha20poly1305_ietf_ABYTES, READ_BYTES = 128 * 1024 };

/* Frames are numbered in each direction, so none can be dropped, repeated or moved. */
struct nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct nonce next_nonce(uint64_t *count)
{
    struct nonce nonce = {0};
    memcpy(nonce.bytes, count, sizeof *count);
    ++*count;
    return nonce;
}

static bool deliver(struct wire *wire, char *frame, size_t length)
{
    if (wire->is_sealed) {
        length -= TAG_BYTES;
        struct nonce nonce = next_nonce(&wire->received_count);
        uint8_t *text = (uint8_t *)frame;
        if (crypto_aead_chacha20poly1305_ietf_decrypt_detached(text, NULL, text, length, text + length, NULL,
                                                               0, nonce.bytes, wire->keys.receiving) != 0)
            return false;
    }
    struct wire_message message;
    memcpy(&message, frame, sizeof message);
    if (!wire_message_is_valid(&message, frame + sizeof message, length - sizeof message))
        return false;
    wire->received(wire, &message, frame + sizeof message, length - sizeof message);
    return true;
}

static bool deliver_all(struct wire *wire, struct bytes *incoming)
{
    uint32_t length = 0;
    while (wire->is_open && incoming->length >= sizeof length) {
        memcpy(&length, incoming->data, sizeof length);
        if (length < sizeof(struct wire_message) + (wire->is_sealed ? TAG_BYTES : 0) ||
            length > WIRE_FRAME_LIMIT)
            return false;
        if (incoming->length < sizeof length + length)
            break;
        if (!deliver(wire, incoming->data + sizeof length, length))
            return false;
        bytes_consume(incoming, sizeof length + length);
    }
    return true;
}

static void on_readable(struct ev_loop *loop UNUSED, ev_io *reader, int events UNUSED)
{
    struct wire *wire = container_of(reader, struct wire, reader);
    ssize_t count = recv(reader->fd, bytes_reserve(&wire->incoming, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    int error = count < 0 ? errno : 0;
    if (error == EAGAIN || error == EINTR)
        return;
    /* Taken out of the wire, so that a receiver which closes it keeps its payload. */
    struct bytes incoming = wire->incoming;
    wire->incoming = (struct bytes){0};
    incoming.length += count > 0 ? (size_t)count : 0;
    if ((count <= 0 || !deliver_all(wire, &incoming)) && wire->is_open) {
        wire->error = count > 0 ? EBADMSG : error;
        wire_close(wire);
        wire->broke(wire);
    }
    if (wire->is_open)
        wire->incoming = incoming;
    else
        bytes_clear(&incoming);
}

static void write_some(struct wire *wire)
{
    ssize_t count =
        send(wire->writer.fd, wire->outgoing.data, wire->outgoing.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    /* The reader reports a broken stream, after what the peer had sent. */
    if (count < 0)
        count = errno == EAGAIN || errno == EINTR ? 0 : (ssize_t)wire->outgoing.length;
    bytes_consume(&wire->outgoing, (size_t)count);
    if (wire->outgoing.length)
        ev_io_start(EV_DEFAULT, &wire->writer);
    else
        ev_io_stop(EV_DEFAULT, &wire->writer);
}

static void on_writable(struct ev_loop *loop UNUSED, ev_io *writer, int events UNUSED)
{
    write_some(container_of(writer, struct wire, writer));
}

void wire_open(struct wire *wire, int descriptor, const struct wire_keys *keys)
{
    *wire =
        (struct wire){.received = wire->received, .broke = wire->broke, .is_open = true, .is_sealed = keys};
    if (keys)
        wire->keys = *keys;
    ev_io_init(&wire->reader, on_readable, descriptor, EV_READ);
    ev_io_init(&wire->writer, on_writable, descriptor, EV_WRITE);
    /* Last in each turn of the loop, so that the turn's messages share one system call. */
    ev_set_priority(&wire->writer, EV_MINPRI);
    ev_io_start(EV_DEFAULT, &wire->reader);
}

void wire_send(struct wire *wire, struct wire_message message, const void *payload, size_t bytes)
{
    if (!wire->is_open)
        return;
    size_t plain = sizeof message + bytes;
    uint32_t length = (uint32_t)(plain + (wire->is_sealed ? TAG_BYTES : 0));
    bytes_append(&wire->outgoing, &length, sizeof length);
    uint8_t *text = (uint8_t *)bytes_reserve(&wire->outgoing, length);
    memcpy(text, &message, sizeof message);
    if (bytes)
        memcpy(text + sizeof message, payload, bytes);
    if (wire->is_sealed) {
        struct nonce nonce = next_nonce(&wire->sent_count);
        crypto_aead_chacha20poly1305_ietf_encrypt_detached(text, text + plain, NULL, text, plain, NULL, 0,
                                                           NULL, nonce.bytes, wire->keys.sending);
    }
    wire->outgoing.length += length;
    if (!ev_is_active(&wire->writer))
        ev_feed_event(EV_DEFAULT, &wire->writer, EV_WRITE);
}

void wire_flush(struct wire *wire, int milliseconds)
{
    while (wire->is_open && wire->outgoing.length &&
           poll(&(struct pollfd){.fd = wire->writer.fd, .events = POLLOUT}, 1, milliseconds) != 0)
        write_some(wire);
}

void wire_close(struct wire *wire)
{
    if (!wire->is_open)
        return;
    wire->is_open = false;
    ev_io_stop(EV_DEFAULT, &wire->reader);
    ev_io_stop(EV_DEFAULT, &wire->writer);
    close(wire->reader.fd);
    bytes_clear(&wire->incoming);
    bytes_clear(&wire->outgoing);
}
