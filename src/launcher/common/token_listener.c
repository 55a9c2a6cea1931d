#include "launcher/common/token_listener.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/socket_address.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum { RECEIVE_BUFFER_BYTES = 1 << 20, TOKEN_WAIT_SECONDS = 5 };

/* Connections that have not yet shown a token. The oldest makes room, so they cannot keep an agent out. */
enum { MAX_PENDING_CONNECTIONS = 256 };
struct pending_connection {
    ev_io reader;
    struct token_listener *listener;
    struct pending_connection *prev, *next;
};

bool token_listener_open(struct token_listener *listener, const char *text)
{
    union socket_address address;
    socket_address_parse(text, 0, &address);
    socklen_t length = socket_address_length(&address);
    int descriptor = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return false;
    /* Room for all that an agent sends while this process is stopped. */
    setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    /* So that many agents which start at once take no descriptors before their tokens are here. */
    setsockopt(descriptor, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){TOKEN_WAIT_SECONDS}, sizeof(int));
    if (bind(descriptor, &address.any, length) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
        getsockname(descriptor, &address.any, &length) != 0) {
        close(descriptor);
        return false;
    }
    listener->is_open = true;
    listener->watcher.fd = descriptor;
    listener->port = socket_address_port(&address);
    return true;
}

void token_listener_close(struct token_listener *listener)
{
    if (listener->is_open)
        io_close(&listener->watcher);
    listener->is_open = false;
}

/* Returns its descriptor. */
static int remove_pending(struct token_listener *listener, struct pending_connection *pending)
{
    int descriptor = pending->reader.fd;
    ev_io_stop(EV_DEFAULT, &pending->reader);
    DL_DELETE(listener->pending, pending);
    listener->pending_count--;
    free(pending);
    return descriptor;
}

static void read_token(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    struct pending_connection *pending = container_of(reader, struct pending_connection, reader);
    struct token_listener *listener = pending->listener;
    int descriptor = remove_pending(listener, pending);
    uint8_t token[TOKEN_LISTENER_TOKEN_BYTES];
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (recv(descriptor, token, sizeof token, 0) != sizeof token || !listener->on_token(descriptor, token))
        close(descriptor);
}

/* The connection stays in the listener's queue, so without this the loop would spin. */
static void handle_accept_error(struct token_listener *listener, int error)
{
    if (error != EMFILE && error != ENFILE && error != ENOMEM && error != ENOBUFS)
        return;
    if (listener->pending) {
        read_token(EV_DEFAULT, &listener->pending->reader, EV_READ);
        return;
    }
    token_listener_close(listener);
    if (listener->on_denied)
        listener->on_denied(error);
}

static void accept_connection(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct token_listener *listener = container_of(watcher, struct token_listener, watcher);
    int descriptor = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0) {
        handle_accept_error(listener, errno);
        return;
    }
    if (listener->pending_count >= MAX_PENDING_CONNECTIONS + listener->expected_count)
        close(remove_pending(listener, listener->pending));
    struct pending_connection *pending = memory_zeroed(1, sizeof *pending);
    pending->listener = listener;
    DL_APPEND(listener->pending, pending);
    listener->pending_count++;
    io_watch(&pending->reader, read_token, descriptor, EV_READ);
}

void token_listener_watch(struct token_listener *listener)
{
    if (listener->is_open)
        io_watch(&listener->watcher, accept_connection, listener->watcher.fd, EV_READ);
}
