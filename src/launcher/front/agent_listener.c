#include "launcher/front/agent_listener.h"

#include "base/listen_address.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>
#include <utlist.h>

enum { RECEIVE_BUFFER_BYTES = 1 << 20 };

/* Connections that have not yet shown a token. The oldest makes room, so they cannot keep an agent out. */
enum { MAX_PENDING_CONNECTIONS = 256 };
struct pending_connection {
    ev_io reader;
    struct pending_connection *prev, *next;
};

static struct agent_listener_handlers handlers;
static char own_address[ADDRESS_TEXT_BYTES] = "127.0.0.1";
static ev_io listener = {.fd = -1};
static uint16_t port;
static struct pending_connection *pending_connections;
static unsigned pending_count, awaited;

const char *agent_listener_address(void)
{
    return own_address;
}

uint16_t agent_listener_port(void)
{
    return port;
}

/* On own_address. False, with errno set, if it cannot. */
static bool open_listener(void)
{
    union socket_address address;
    socket_address_parse(own_address, 0, &address);
    socklen_t length = socket_address_length(&address);
    int descriptor = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return false;
    /* Room for all that an agent sends while this process is stopped. */
    setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    if (bind(descriptor, &address.any, length) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
        getsockname(descriptor, &address.any, &length) != 0) {
        close(descriptor);
        return false;
    }
    listener.fd = descriptor;
    port = socket_address_port(&address);
    return true;
}

static void close_listener(void)
{
    if (listener.fd >= 0)
        io_close(&listener);
    listener.fd = -1;
}

void agent_listener_open(void)
{
    errno = listen_address_choose(settings.interface, own_address);
    if (errno == ENODEV)
        startup_error(STATUS_USAGE, "no interface of this host matches '%s'", settings.interface);
    if (errno)
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot list the network interfaces");
    if (!open_listener())
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot listen on %s", own_address);
}

void agent_listener_await(struct agent_handle *agent)
{
    agent->is_awaited = true;
    awaited++;
}

void agent_listener_stop_awaiting(struct agent_handle *agent)
{
    if (agent->is_awaited)
        awaited--;
    agent->is_awaited = false;
    if (awaited == 0)
        close_listener();
}

static void remove_pending(struct pending_connection *pending, bool closes)
{
    ev_io_stop(EV_DEFAULT, &pending->reader);
    if (closes)
        close(pending->reader.fd);
    DL_DELETE(pending_connections, pending);
    pending_count--;
    free(pending);
}

/* NULL if no agent that is awaited has this token. */
static struct agent_handle *find_by_token(const uint8_t *token)
{
    for (uint32_t i = 0; i < front.agent_count; i++) {
        struct agent_handle *agent = &front.agents[i];
        if (agent->is_awaited &&
            sodium_memcmp(agent->bootstrap.token, token, sizeof agent->bootstrap.token) == 0)
            return agent;
    }
    return NULL;
}

static void read_token(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    uint8_t token[sizeof front.agents->bootstrap.token];
    int descriptor = reader->fd;
    bool is_whole = recv(descriptor, token, sizeof token, 0) == sizeof token;
    struct agent_handle *agent = is_whole ? find_by_token(token) : NULL;
    remove_pending(container_of(reader, struct pending_connection, reader), !agent);
    if (!agent)
        return;
    struct message_stream_keys keys;
    memcpy(keys.sending, agent->bootstrap.downward_key, sizeof keys.sending);
    memcpy(keys.receiving, agent->bootstrap.upward_key, sizeof keys.receiving);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    agent_listener_stop_awaiting(agent);
    handlers.on_connected(agent, descriptor, &keys);
}

/* The connection stays in the listener's queue, so without this the loop would spin. */
static void handle_accept_error(int error)
{
    if (error != EMFILE && error != ENFILE && error != ENOMEM && error != ENOBUFS)
        return;
    if (pending_connections) {
        read_token(EV_DEFAULT, &pending_connections->reader, EV_READ);
        return;
    }
    char *why =
        text_format("cannot be connected to mpiexec: %s", limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    close_listener();
    for (struct agent_handle *agent = front.agents; agent < front.agents + front.agent_count; agent++)
        if (agent->is_awaited)
            handlers.on_lost(agent, why);
    free(why);
}

static void accept_connection(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    int descriptor = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0) {
        handle_accept_error(errno);
        return;
    }
    if (pending_count >= MAX_PENDING_CONNECTIONS + awaited)
        remove_pending(pending_connections, true);
    struct pending_connection *pending = memory_zeroed(1, sizeof *pending);
    DL_APPEND(pending_connections, pending);
    pending_count++;
    io_watch(&pending->reader, read_token, descriptor, EV_READ);
}

void agent_listener_watch(struct agent_listener_handlers given)
{
    handlers = given;
    if (listener.fd >= 0)
        io_watch(&listener, accept_connection, listener.fd, EV_READ);
}

bool agent_listener_reopen(void)
{
    if (listener.fd >= 0)
        return true;
    /* If all hosts have been on this machine so far, the address is still that of loopback. */
    errno = settings.interface[0] ? listen_address_choose(settings.interface, own_address) : 0;
    if (errno || !open_listener())
        return false;
    io_watch(&listener, accept_connection, listener.fd, EV_READ);
    return true;
}
