#include "launcher/relay/tree_link.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* Frames are encrypted, and so copied, only this far ahead of the kernel. */
enum { ENCRYPTED_AHEAD_BYTES = 64 * 1024 };

struct waiting_frame {
    struct tree_frame frame;
    struct waiting_frame *prev, *next;
};

static void write_frame(struct tree_link *link, const struct tree_frame *frame)
{
    static char payload[sizeof frame->header + TREE_PIECE_BYTES];
    size_t length = frame->piece ? frame->piece->length : 0;
    memcpy(payload, &frame->header, sizeof frame->header);
    if (length)
        memcpy(payload + sizeof frame->header, frame->piece->bytes, length);
    message_stream_send(&link->stream, (struct agent_message){.type = AGENT_TREE_FRAME}, payload,
                        sizeof frame->header + length);
}

static void remove_first_waiting(struct tree_link *link)
{
    struct waiting_frame *first = link->waiting;
    DL_DELETE(link->waiting, first);
    tree_piece_release(first->frame.piece);
    free(first);
}

static bool has_room(const struct tree_link *link)
{
    return link->stream.outgoing.length < ENCRYPTED_AHEAD_BYTES;
}

static void on_written(struct message_stream *stream)
{
    struct tree_link *link = container_of(stream, struct tree_link, stream);
    while (link->waiting && has_room(link)) {
        write_frame(link, &link->waiting->frame);
        remove_first_waiting(link);
    }
}

void tree_link_send(struct tree_link *link, const struct tree_frame *frame)
{
    if (!link->stream.is_open)
        return;
    /* A long broadcast must not use up the leases below. */
    bool overtakes = frame->header.type == TREE_HEARTBEAT;
    if (overtakes || (!link->waiting && has_room(link))) {
        write_frame(link, frame);
        return;
    }
    struct waiting_frame *waiting = memory_allocate(sizeof *waiting);
    *waiting = (struct waiting_frame){.frame = {frame->header, tree_piece_hold(frame->piece)}};
    DL_APPEND(link->waiting, waiting);
}

static void on_broken(struct message_stream *stream)
{
    struct tree_link *link = container_of(stream, struct tree_link, stream);
    /* A write takes the socket's error away from the next read. EPIPE is that of one after the other end's
     * close. */
    int error = stream->write_error ? stream->write_error : stream->error;
    if (error == ECONNREFUSED)
        link->handlers->on_failed(link, TREE_LINK_REFUSED);
    else
        link->handlers->on_failed(link, error == 0 || error == EPIPE ? TREE_LINK_CLOSED : TREE_LINK_BROKEN);
}

static void on_message(struct message_stream *stream, const struct agent_message *message,
                       const char *payload, size_t bytes)
{
    struct tree_link *link = container_of(stream, struct tree_link, stream);
    struct tree_frame frame = {0};
    if (message->type != AGENT_TREE_FRAME || bytes < sizeof frame.header ||
        bytes > sizeof frame.header + TREE_PIECE_BYTES) {
        link->handlers->on_failed(link, TREE_LINK_BROKEN);
        return;
    }
    memcpy(&frame.header, payload, sizeof frame.header);
    if (bytes > sizeof frame.header) {
        frame.piece = tree_piece_create(bytes - sizeof frame.header);
        memcpy(frame.piece->bytes, payload + sizeof frame.header, frame.piece->length);
    }
    link->handlers->on_frame(link, &frame);
    tree_piece_release(frame.piece);
}

static struct tree_link *create(const struct tree_link_handlers *handlers)
{
    struct tree_link *link = memory_allocate(sizeof *link);
    *link = (struct tree_link){
        .handlers = handlers,
        .stream = {.on_message = on_message, .on_broken = on_broken, .on_written = on_written}};
    return link;
}

struct tree_link *tree_link_accept(int descriptor, const struct message_stream_keys *keys,
                                   const struct tree_link_handlers *handlers)
{
    struct tree_link *link = create(handlers);
    message_stream_open(&link->stream, descriptor, keys);
    return link;
}

/* -1, with errno set, if it has failed already. */
static int begin_connecting(const union socket_address *address)
{
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return -1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(descriptor, &address->any, socket_address_length(address)) == 0 || errno == EINPROGRESS)
        return descriptor;
    int error = errno;
    close(descriptor);
    errno = error;
    return -1;
}

static void report_failed_connect(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    on_broken(&container_of(timer, struct tree_link, timer)->stream);
}

struct tree_link *tree_link_connect(int descriptor, const struct tree_ticket *ticket,
                                    const struct tree_link_handlers *handlers)
{
    struct tree_link *link = create(handlers);
    if (descriptor < 0)
        descriptor = begin_connecting(&ticket->address);
    if (descriptor < 0) {
        link->stream.error = errno;
        timer_arm(&link->timer, report_failed_connect, 0);
        return link;
    }
    message_stream_open(&link->stream, descriptor, &ticket->keys);
    message_stream_send_token(&link->stream, &ticket->hello, sizeof ticket->hello);
    return link;
}

static void free_link(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    free(container_of(timer, struct tree_link, timer));
}

void tree_link_close(struct tree_link *link)
{
    while (link->waiting)
        remove_first_waiting(link);
    message_stream_flush(&link->stream, 0);
    message_stream_close(&link->stream);
    /* The stream may be in the middle of delivering a frame. */
    timer_arm(&link->timer, free_link, 0);
}

void tree_link_keep_alive(const struct tree_link *link)
{
    enum { MOST_PROBES = 127 }; /* the lease decides when the other host is out of reach */
    int descriptor = link->stream.reader.fd;
    if (!link->stream.is_open)
        return;
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPCNT, &(int){MOST_PROBES}, sizeof(int));
}

int64_t tree_link_last_packet(const struct tree_link *link)
{
    struct tcp_info info;
    if (!link->stream.is_open ||
        getsockopt(link->stream.reader.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0 ||
        (info.tcpi_state != TCP_ESTABLISHED && info.tcpi_state != TCP_CLOSE_WAIT))
        return 0;
    return clock_now() - MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * MILLISECOND;
}

struct tree_message tree_link_wrap(const struct agent_message *message, const void *payload, size_t bytes)
{
    return (struct tree_message){message, sizeof *message, payload, bytes};
}

bool tree_link_unwrap(const char *bytes, size_t count, struct agent_message *message)
{
    if (count < sizeof *message)
        return false;
    memcpy(message, bytes, sizeof *message);
    return agent_message_is_valid(message, bytes + sizeof *message, count - sizeof *message);
}
