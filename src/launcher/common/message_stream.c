#include "launcher/common/message_stream.h"

#include "base/compiler.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A frame is its length as a uint32_t, a message, a payload and, if encrypted, a tag. */
enum { TAG_BYTES = crypto_aead_chacha20poly1305_ietf_ABYTES, READ_BYTES = 128 * 1024 };

/* Frames are numbered in each direction, so none can be dropped, repeated or moved. */
struct stream_nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct stream_nonce next_nonce(uint64_t *count)
{
    struct stream_nonce nonce = {0};
    memcpy(nonce.bytes, count, sizeof *count);
    ++*count;
    return nonce;
}

static bool deliver(struct message_stream *stream, char *frame, size_t length)
{
    if (stream->is_encrypted) {
        length -= TAG_BYTES;
        struct stream_nonce nonce = next_nonce(&stream->received_count);
        uint8_t *text = (uint8_t *)frame;
        if (crypto_aead_chacha20poly1305_ietf_decrypt_detached(text, NULL, text, length, text + length, NULL,
                                                               0, nonce.bytes, stream->keys.receiving) != 0)
            return false;
    }
    struct agent_message message;
    memcpy(&message, frame, sizeof message);
    if (!agent_message_is_valid(&message, frame + sizeof message, length - sizeof message))
        return false;
    stream->on_message(stream, &message, frame + sizeof message, length - sizeof message);
    return true;
}

static bool deliver_all(struct message_stream *stream, struct byte_buffer *incoming)
{
    uint32_t length = 0;
    while (stream->is_open && incoming->length >= sizeof length) {
        memcpy(&length, incoming->data, sizeof length);
        if (length < sizeof(struct agent_message) + (stream->is_encrypted ? TAG_BYTES : 0) ||
            length > MESSAGE_STREAM_MAX_FRAME)
            return false;
        if (incoming->length < sizeof length + length)
            break;
        if (!deliver(stream, incoming->data + sizeof length, length))
            return false;
        byte_buffer_consume(incoming, sizeof length + length);
    }
    return true;
}

static void on_readable(struct ev_loop *loop UNUSED, ev_io *reader, int events UNUSED)
{
    struct message_stream *stream = container_of(reader, struct message_stream, reader);
    ssize_t count =
        recv(reader->fd, byte_buffer_reserve(&stream->incoming, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    int error = count < 0 ? errno : 0;
    if (error == EAGAIN || error == EINTR)
        return;
    /* Taken out of the stream, so that a receiver which closes it keeps its payload. */
    struct byte_buffer incoming = stream->incoming;
    stream->incoming = (struct byte_buffer){0};
    if (count > 0)
        incoming.length += (size_t)count;
    bool is_intact = count > 0 && deliver_all(stream, &incoming);
    if (!is_intact && stream->is_open) {
        stream->error = count > 0 ? EBADMSG : error;
        message_stream_close(stream);
        stream->on_broken(stream);
    }
    if (stream->is_open)
        stream->incoming = incoming;
    else
        byte_buffer_clear(&incoming);
}

static void write_some(struct message_stream *stream)
{
    ssize_t count =
        send(stream->writer.fd, stream->outgoing.data, stream->outgoing.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    /* After an error the output is dropped. The reader reports the break, after what the peer had sent. */
    if (count >= 0) {
        byte_buffer_consume(&stream->outgoing, (size_t)count);
    } else if (errno != EAGAIN && errno != EINTR) {
        if (!stream->write_error)
            stream->write_error = errno;
        byte_buffer_consume(&stream->outgoing, stream->outgoing.length);
    }
    if (stream->on_written)
        stream->on_written(stream);
    if (stream->outgoing.length)
        ev_io_start(EV_DEFAULT, &stream->writer);
    else
        ev_io_stop(EV_DEFAULT, &stream->writer);
}

static void on_writable(struct ev_loop *loop UNUSED, ev_io *writer, int events UNUSED)
{
    write_some(container_of(writer, struct message_stream, writer));
}

void message_stream_open(struct message_stream *stream, int descriptor,
                         const struct message_stream_keys *keys)
{
    *stream = (struct message_stream){.on_message = stream->on_message,
                                      .on_broken = stream->on_broken,
                                      .on_written = stream->on_written,
                                      .is_open = true,
                                      .is_encrypted = keys != NULL};
    if (keys)
        stream->keys = *keys;
    ev_io_init(&stream->reader, on_readable, descriptor, EV_READ);
    ev_io_init(&stream->writer, on_writable, descriptor, EV_WRITE);
    /* Last in each turn of the loop, so that the turn's messages share one system call. */
    ev_set_priority(&stream->writer, EV_MINPRI);
    ev_io_start(EV_DEFAULT, &stream->reader);
}

void message_stream_send(struct message_stream *stream, struct agent_message message, const void *payload,
                         size_t bytes)
{
    if (!stream->is_open)
        return;
    size_t plain = sizeof message + bytes;
    uint32_t length = (uint32_t)(plain + (stream->is_encrypted ? TAG_BYTES : 0));
    byte_buffer_append(&stream->outgoing, &length, sizeof length);
    uint8_t *text = (uint8_t *)byte_buffer_reserve(&stream->outgoing, length);
    memcpy(text, &message, sizeof message);
    if (bytes)
        memcpy(text + sizeof message, payload, bytes);
    if (stream->is_encrypted) {
        struct stream_nonce nonce = next_nonce(&stream->sent_count);
        crypto_aead_chacha20poly1305_ietf_encrypt_detached(text, text + plain, NULL, text, plain, NULL, 0,
                                                           NULL, nonce.bytes, stream->keys.sending);
    }
    stream->outgoing.length += length;
    if (!ev_is_active(&stream->writer))
        ev_feed_event(EV_DEFAULT, &stream->writer, EV_WRITE);
}

void message_stream_send_token(struct message_stream *stream, const void *token, size_t bytes)
{
    byte_buffer_append(&stream->outgoing, token, bytes);
    ev_io_start(EV_DEFAULT, &stream->writer);
}

void message_stream_flush(struct message_stream *stream, int milliseconds)
{
    while (stream->is_open && stream->outgoing.length &&
           poll(&(struct pollfd){.fd = stream->writer.fd, .events = POLLOUT}, 1, milliseconds) != 0)
        write_some(stream);
}

void message_stream_close(struct message_stream *stream)
{
    if (!stream->is_open)
        return;
    stream->is_open = false;
    ev_io_stop(EV_DEFAULT, &stream->reader);
    ev_io_stop(EV_DEFAULT, &stream->writer);
    close(stream->reader.fd);
    byte_buffer_clear(&stream->incoming);
    byte_buffer_clear(&stream->outgoing);
}
