#include "launcher/agent/link_server.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "launcher/agent/kept_memory.h"
#include "launcher/agent/recent_revocations.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <fcntl.h>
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
struct pending_link {
    ev_io reader;
    pid_t pid;
};

static char socket_name[48];
static ev_io listener;
static ev_timer listener_pause;
static bool (*denial_handler)(int error);
static void (*other_version_handler)(struct local_rank *child, pid_t pid);
static void (*message_handler)(struct local_rank *child, const struct link_message *message);

static void free_packet(struct link_packet *packet)
{
    if (packet->owns_descriptor)
        close(packet->descriptor);
    free(packet);
}

void link_server_close(struct local_rank *child)
{
    if (!child->is_linked)
        return;
    child->is_linked = false;
    ev_io_stop(EV_DEFAULT, &child->link_writer);
    io_close(&child->link_reader);
    struct link_packet *packet, *next;
    DL_FOREACH_SAFE (child->unsent, packet, next)
        free_packet(packet);
    child->unsent = NULL;
}

static void write_packets(UNUSED struct ev_loop *loop, ev_io *writer, UNUSED int events)
{
    struct local_rank *child = container_of(writer, struct local_rank, link_writer);
    while (child->unsent) {
        struct link_packet *packet = child->unsent;
        bool is_sent = link_send_descriptor(writer->fd, packet->message, packet->payload, packet->bytes,
                                            packet->descriptor);
        if (!is_sent && errno == EAGAIN) {
            ev_io_start(EV_DEFAULT, writer);
            return;
        }
        /* The system limits the descriptors that are on their way. The rank still needs its answer. */
        if (!is_sent && packet->descriptor >= 0) {
            if (packet->owns_descriptor)
                close(packet->descriptor);
            packet->owns_descriptor = false;
            packet->descriptor = -1;
            continue;
        }
        DL_DELETE(child->unsent, packet);
        free_packet(packet);
    }
    ev_io_stop(EV_DEFAULT, writer);
}

void link_server_send_descriptor(struct local_rank *child, struct link_message message, const void *payload,
                                 size_t bytes, int descriptor)
{
    if (!child->is_linked)
        return;
    struct link_packet *packet = memory_allocate(sizeof *packet + bytes);
    *packet = (struct link_packet){.message = message, .bytes = bytes, .descriptor = descriptor};
    if (bytes)
        memcpy(packet->payload, payload, bytes);
    DL_APPEND(child->unsent, packet);
    write_packets(EV_DEFAULT, &child->link_writer, EV_WRITE);
    /* If any is left, then this one, which is the last. */
    packet = child->unsent ? child->unsent->prev : NULL;
    if (packet && packet->descriptor >= 0) {
        packet->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        packet->owns_descriptor = packet->descriptor >= 0;
    }
}

void link_server_send(struct local_rank *child, struct link_message message, const void *payload,
                      size_t bytes)
{
    link_server_send_descriptor(child, message, payload, bytes, -1);
}

static void send_kept_memory(struct local_rank *child, struct link_message request, const void *payload)
{
    uint32_t key;
    memcpy(&key, payload, sizeof key);
    int error = process_check_descriptors(1 + SPARE_DESCRIPTORS);
    int descriptor = error ? -1 : kept_memory_open(key);
    if (descriptor < 0 && !error)
        error = errno;
    link_server_send_descriptor(child, request, &error, sizeof error, descriptor);
}

/* It cannot overtake the death that has caused it: the agent has told all its ranks of that at once. */
static void forward_revocation(const struct local_rank *author, const void *payload)
{
    uint64_t context;
    memcpy(&context, payload, sizeof context);
    if (!recent_revocations_add(author, context))
        return;
    struct link_message message = {.type = LINK_REVOKED, .subject = author->id};
    struct local_rank *child;
    DL_FOREACH (agent.children, child) {
        bool is_in_same_program =
            child->world == author->world && child->program_count == author->program_count;
        if (is_in_same_program && child != author)
            link_server_send(child, message, &context, sizeof context);
    }
}

static void forward_to_front_end(struct local_rank *child, struct link_message message, const void *payload,
                                 size_t bytes)
{
    message_handler(child, &message);
    agent_send(
        (struct agent_message){
            .type = AGENT_FROM_RANK, .number = shown_pid(child->mpi_pid), .rank = child->id, .link = message},
        payload, bytes);
}

static void read_packets(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    static char payload[LINK_PAYLOAD_LIMIT];
    struct local_rank *child = container_of(reader, struct local_rank, link_reader);
    for (enum link_result result = LINK_RECEIVED; child->is_linked && result == LINK_RECEIVED;) {
        struct link_message message;
        size_t bytes = sizeof payload;
        result = link_receive(reader->fd, &message, payload, &bytes);
        if (result == LINK_CLOSED)
            link_server_close(child);
        if (result != LINK_RECEIVED || !link_is_valid_from_rank(&message, bytes))
            continue;
        if (message.type == LINK_KEPT_MEMORY)
            send_kept_memory(child, message, payload);
        else if (message.type == LINK_RESUMED)
            child->fence_refused_until = clock_now() + settings.failure_timeout;
        else if (message.type == LINK_REVOKED)
            forward_revocation(child, payload);
        else
            forward_to_front_end(child, message, payload, bytes);
    }
}

void link_server_read(struct local_rank *child)
{
    read_packets(EV_DEFAULT, &child->link_reader, EV_READ);
}

void link_server_drain(void)
{
    struct local_rank *child;
    DL_FOREACH (agent.children, child)
        link_server_read(child);
}

/* Each program has its own, so that it accepts no late datagram of the one before. */
static struct world_key key_of_next_program(const struct local_rank *child)
{
    struct world_key key = child->world->setup.key;
    if (child->program_count)
        crypto_generichash(key.bytes, sizeof key.bytes, (const uint8_t *)&child->program_count,
                           sizeof child->program_count, child->world->setup.key.bytes, sizeof key.bytes);
    return key;
}

static void welcome(struct local_rank *child, int descriptor, pid_t pid)
{
    struct link_welcome welcome = {.self = child->id,
                                   .key = key_of_next_program(child),
                                   .job = agent.attempt_id,
                                   .fired_faults = child->world->setup.fired_faults,
                                   .had_checkpoint = child->world->setup.had_checkpoint,
                                   .restart_count = agent.restart_count,
                                   .host = agent.host,
                                   .size = child->world->setup.size,
                                   .local_size = child->world->setup.machine_size,
                                   .appnum = child->appnum,
                                   .is_bound = child->place.is_bound,
                                   .agent_has_world = child->world->local_size == child->world->setup.size,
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
    link_server_send(child, (struct link_message){.type = LINK_WELCOME}, &welcome, sizeof welcome);
    struct link_message hello = {.type = LINK_HELLO, .value = (int)child->program_count++};
    forward_to_front_end(child, hello, NULL, 0);
}

static bool takes_program(const struct local_rank *child)
{
    if (child->state == LOCAL_RANK_STARTED)
        return true;
    bool is_between_programs =
        child->state == LOCAL_RANK_FINALIZED && !child->is_linked && !child->is_leaving;
    return settings.successive_programs && child->world->setup.is_first && is_between_programs;
}

static void refuse(const struct local_rank *child, int descriptor, const struct link_message *hello)
{
    /* The later programs of a world of one lose nothing by being jobs of their own. */
    bool is_over = child && !child->is_linked && child->world->setup.size > 1;
    if (is_over && hello->subject.rank == LINK_WARN_IF_OVER)
        agent_send((struct agent_message){.type = AGENT_SINGLETON, .rank = child->id}, NULL, 0);
    struct link_message answer = {.type = LINK_NOT_WELCOME,
                                  .value = is_over ? LINK_RANK_OVER : LINK_RANK_TAKEN};
    link_send(descriptor, answer, NULL, 0);
}

/* Returns whether the connection has become a rank's link. */
static bool answer_hello(int descriptor, pid_t pid, const struct link_message *hello, const uint8_t *token)
{
    struct local_rank *child = agent.children;
    while (child && sodium_memcmp(child->token, token, sizeof child->token) != 0)
        child = child->next;
    /* An earlier program may have exited, with its last messages unread. */
    if (child)
        link_server_read(child);
    if (!child || !takes_program(child)) {
        refuse(child, descriptor, hello);
        return false;
    }
    if (hello->value != LINK_VERSION) {
        other_version_handler(child, pid);
        return false;
    }
    welcome(child, descriptor, pid);
    return true;
}

static void read_hello(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    struct pending_link *pending_link = (struct pending_link *)reader;
    struct link_message message;
    uint8_t token[LINK_TOKEN_BYTES];
    size_t bytes = sizeof token;
    enum link_result result = link_receive(reader->fd, &message, token, &bytes);
    if (result == LINK_EMPTY)
        return;
    bool is_hello = result == LINK_RECEIVED && message.type == LINK_HELLO && bytes == sizeof token;
    ev_io_stop(EV_DEFAULT, reader);
    if (!is_hello || !answer_hello(reader->fd, pending_link->pid, &message, token))
        close(reader->fd);
    free(pending_link);
}

static void resume_listening(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    ev_io_start(EV_DEFAULT, &listener);
}

static void accept_link(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    int error = process_check_descriptors(1 + SPARE_DESCRIPTORS);
    int descriptor = error ? -1 : accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0 && !error)
        error = errno;
    /* The connection stays in the queue, and its rank would wait in MPI_Init for ever. */
    bool is_denied = error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
    if (is_denied && !denial_handler(error)) {
        ev_io_stop(EV_DEFAULT, &listener);
        timer_arm(&listener_pause, resume_listening, LISTENER_PAUSE_SECONDS);
    }
    if (descriptor < 0)
        return;
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0 || peer.uid != geteuid()) {
        close(descriptor);
        return;
    }
    struct pending_link *pending_link = memory_allocate(sizeof *pending_link);
    pending_link->pid = peer.pid;
    io_watch(&pending_link->reader, read_hello, descriptor, EV_READ);
}

int link_server_listen(void (*on_message)(struct local_rank *child, const struct link_message *message),
                       bool (*on_denial)(int error),
                       void (*on_other_version)(struct local_rank *child, pid_t pid))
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
    message_handler = on_message;
    denial_handler = on_denial;
    other_version_handler = on_other_version;
    io_watch(&listener, accept_link, descriptor, EV_READ);
    return 0;
}

char *link_server_variable(const struct local_rank *child)
{
    char token[2 * LINK_TOKEN_BYTES + 1];
    sodium_bin2hex(token, sizeof token, child->token, sizeof child->token);
    return text_format(LINK_VARIABLE "=%s:%s", socket_name, token);
}
