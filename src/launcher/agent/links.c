#include "launcher/agent/links.h"

#include "base/memory.h"
#include "launcher/common/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

/* Left free for watching the ranks: to read /proc, and for the pidfds of a wrapped rank and of a core dump.
 */
enum { SPARE_DESCRIPTORS = 3 };
#define LISTENER_PAUSE_SECONDS 0.1

/* Connections that have not yet shown a token. Only this user's get so far. */
struct stranger {
    ev_io reader;
    pid_t pid;
};

static char socket_name[48];
static ev_io listener;
static ev_timer listener_pause;
static bool (*on_denial)(int error);
static void (*on_message)(struct child *child, const struct link_message *message);

void links_close(struct child *child)
{
    if (!child->is_linked)
        return;
    child->is_linked = false;
    ev_io_stop(EV_DEFAULT, &child->link_writer);
    io_close(&child->link_reader);
    struct packet *packet, *next;
    DL_FOREACH_SAFE (child->unsent, packet, next)
        free(packet);
    child->unsent = NULL;
}

static void write_packets(UNUSED struct ev_loop *loop, ev_io *writer, UNUSED int events)
{
    struct child *child = container_of(writer, struct child, link_writer);
    for (struct packet *packet; (packet = child->unsent); free(packet)) {
        if (!link_send(writer->fd, packet->message, packet->payload, packet->bytes) && errno == EAGAIN) {
            ev_io_start(EV_DEFAULT, writer);
            return;
        }
        DL_DELETE(child->unsent, packet);
    }
    ev_io_stop(EV_DEFAULT, writer);
}

void links_tell(struct child *child, struct link_message message, const void *payload, size_t bytes)
{
    if (!child->is_linked)
        return;
    struct packet *packet = memory_allocate(sizeof *packet + bytes);
    *packet = (struct packet){.message = message, .bytes = bytes};
    if (bytes)
        memcpy(packet->payload, payload, bytes);
    DL_APPEND(child->unsent, packet);
    write_packets(EV_DEFAULT, &child->link_writer, EV_WRITE);
}

static void pass_on(struct child *child, struct link_message message, const void *payload, size_t bytes)
{
    on_message(child, &message);
    agent_send((struct wire_message){WIRE_FROM_RANK, child->mpi_pid, child->id, message}, payload, bytes);
}

static void read_packets(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    static char payload[LINK_PAYLOAD_LIMIT];
    struct child *child = container_of(reader, struct child, link_reader);
    for (enum link_result result = LINK_RECEIVED; child->is_linked && result == LINK_RECEIVED;) {
        struct link_message message;
        size_t bytes = sizeof payload;
        result = link_receive(reader->fd, &message, payload, &bytes);
        if (result == LINK_CLOSED)
            links_close(child);
        else if (result == LINK_RECEIVED && link_is_valid_from_rank(&message, bytes))
            pass_on(child, message, payload, bytes);
    }
}

void links_drain(void)
{
    struct child *child;
    DL_FOREACH (agent.children, child)
        read_packets(EV_DEFAULT, &child->link_reader, EV_READ);
}

static void welcome(struct child *child, int descriptor, pid_t pid)
{
    struct link_welcome welcome = {.self = child->id,
                                   .key = child->world->setup.key,
                                   .job = agent.setup.job,
                                   .host = agent.host,
                                   .size = child->world->setup.size,
                                   .local_size = child->world->setup.machine_size,
                                   .appnum = child->appnum,
                                   .universe_size = child->world->setup.universe_size,
                                   .host_count = agent.setup.host_count,
                                   .host_index = agent.setup.index,
                                   .epoch = agent.epoch};
    memcpy(welcome.host_name, agent.setup.name, sizeof welcome.host_name);
    memcpy(welcome.address, agent.setup.address, sizeof welcome.address);
    child->mpi_pid = pid;
    child->is_linked = true;
    io_watch(&child->link_reader, read_packets, descriptor, EV_READ);
    ev_io_init(&child->link_writer, write_packets, descriptor, EV_WRITE);
    links_tell(child, (struct link_message){.type = LINK_WELCOME}, &welcome, sizeof welcome);
    pass_on(child, (struct link_message){.type = LINK_HELLO}, NULL, 0);
}

static void read_hello(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    struct stranger *stranger = (struct stranger *)reader;
    struct link_message message;
    uint8_t token[LINK_TOKEN_BYTES];
    size_t bytes = sizeof token;
    enum link_result result = link_receive(reader->fd, &message, token, &bytes);
    if (result == LINK_EMPTY)
        return;
    bool greets = result == LINK_RECEIVED && message.type == LINK_HELLO && message.value == LINK_VERSION &&
                  bytes == sizeof token;
    struct child *child = greets ? agent.children : NULL;
    while (child && (child->mpi_pid || sodium_memcmp(child->token, token, sizeof token) != 0))
        child = child->next;
    ev_io_stop(EV_DEFAULT, reader);
    if (child)
        welcome(child, reader->fd, stranger->pid);
    else
        close(reader->fd);
    free(stranger);
}

static void resume_listening(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    ev_io_start(EV_DEFAULT, &listener);
}

static void accept_stranger(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    int error = system_check_descriptors(1 + SPARE_DESCRIPTORS);
    int descriptor = error ? -1 : accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0 && !error)
        error = errno;
    /* The connection stays in the queue, and its rank would wait in MPI_Init for ever. */
    bool is_denied = error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
    if (is_denied && !on_denial(error)) {
        ev_io_stop(EV_DEFAULT, &listener);
        timer_arm(&listener_pause, resume_listening, LISTENER_PAUSE_SECONDS);
    }
    if (descriptor < 0)
        return;
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0 || peer.uid != geteuid()) {
        close(descriptor);
        return;
    }
    struct stranger *stranger = memory_allocate(sizeof *stranger);
    stranger->pid = peer.pid;
    io_watch(&stranger->reader, read_hello, descriptor, EV_READ);
}

int links_listen(void (*heard)(struct child *child, const struct link_message *message),
                 bool (*denied)(int error))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(socket_name, sizeof socket_name, "exeunt-agent-%08x%08x", randombytes_random(),
                          randombytes_random());
    memcpy(address.sun_path + 1, socket_name, (size_t)length);
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0 ||
        bind(descriptor, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) !=
            0 ||
        listen(descriptor, SOMAXCONN) != 0)
        return errno;
    on_message = heard;
    on_denial = denied;
    io_watch(&listener, accept_stranger, descriptor, EV_READ);
    return 0;
}

char *links_variable(const struct child *child)
{
    char token[2 * LINK_TOKEN_BYTES + 1];
    sodium_bin2hex(token, sizeof token, child->token, sizeof child->token);
    return text_format(LINK_VARIABLE "=%s:%s", socket_name, token);
}
