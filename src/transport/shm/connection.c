#include "transport/shm/connection.h"

#include "base/descriptor_limit.h"
#include "base/fatal.h"
#include "base/memory.h"
#include "transport/resource_shortage.h"
#include "transport/shm/handshake.h"
#include "transport/shm/ring_channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

enum {
    EAGER_LIMIT = 64 * 1024,
    OVERSUBSCRIBED_EAGER_LIMIT = 32 * 1024, /* there the two copies through a ring cannot overlap */
    LARGE_PAIRS = 32, /* a process that talks to more peers than this gives the others the small bulk area */
    MAX_UNAUTHENTICATED = 128, /* beyond it, the oldest connection without a handshake is dropped */
};

/* A message with room for one descriptor. */
struct handshake_message {
    struct shm_handshake handshake;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare_message(struct handshake_message *message)
{
    *message = (struct handshake_message){
        .part = {.iov_base = &message->handshake, .iov_len = sizeof message->handshake}};
    message->header = (struct msghdr){.msg_iov = &message->part,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
}

/* For a system call that fails only if this host lacks something. */
static int or_exit(int result, const char *action)
{
    if (result < 0)
        shortage_exit(action, errno, LIMIT_DESCRIPTOR, 0);
    return result;
}

/* After a call on the pair's socket has failed. Returns the pair's next state. */
static enum pair_state note_error(struct shm_pair *pair, const char *action)
{
    if (shortage_is_cause_of(errno))
        shortage_exit(action, errno, LIMIT_DESCRIPTOR, 0);
    pair_set_error(pair, errno, strerror(errno));
    return PAIR_DRAINING;
}

static int open_socket(void)
{
    rlim_t limit = descriptor_raise_limit();
    int descriptor = descriptor_move_up(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    descriptor_restore_limit(limit);
    return descriptor;
}

static int accept_socket(int listener)
{
    rlim_t limit = descriptor_raise_limit();
    int descriptor = descriptor_move_up(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    descriptor_restore_limit(limit);
    return descriptor;
}

static int create_memfd(size_t bytes)
{
    /* A memfd counts as a file, and ftruncate would raise SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes > file_size.rlim_cur)
        shortage_exit("create shared memory", EFBIG, LIMIT_FILE_SIZE, bytes);
    rlim_t limit = descriptor_raise_limit();
    int memory = descriptor_move_up(memfd_create("exeunt", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    descriptor_restore_limit(limit);
    or_exit(memory, "create shared memory");
    or_exit(ftruncate(memory, (off_t)bytes), "size shared memory");
    or_exit(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
    return memory;
}

static int watch(struct shm_transport *transport, int descriptor, struct shm_pair *pair)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = pair};
    return epoll_ctl(transport->transport.descriptor, EPOLL_CTL_ADD, descriptor, &event);
}

bool shm_listen(struct shm_transport *transport)
{
    struct sockaddr_un address;
    socklen_t length = shm_handshake_address(transport->setup.self, &transport->setup.key, &address);
    transport->listener = open_socket();
    return transport->listener >= 0 && bind(transport->listener, (struct sockaddr *)&address, length) == 0 &&
           listen(transport->listener, SOMAXCONN) == 0 && watch(transport, transport->listener, NULL) == 0;
}

static struct shm_pair *create(struct shm_transport *transport, int descriptor, enum pair_state state)
{
    struct shm_pair *pair = memory_allocate(sizeof *pair);
    *pair = (struct shm_pair){.channel.operations = &ring_channel_operations,
                              .channel.eager_limit =
                                  transport->setup.oversubscribed ? OVERSUBSCRIBED_EAGER_LIMIT : EAGER_LIMIT,
                              .state = state,
                              .transport = transport,
                              .socket = descriptor,
                              .memfd = -1};
    return pair;
}

/* Also learns the peer's process id, as this process's namespace numbers it. */
static bool is_same_user(struct shm_pair *pair)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(pair->socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0)
        return false;
    pair->pid = peer.pid;
    pair->cma_forbidden = peer.pid == 0;
    return peer.uid == geteuid();
}

static enum pair_state try_connect(struct shm_pair *pair)
{
    struct sockaddr_un address;
    socklen_t length = shm_handshake_address(pair->peer.id, &pair->peer.key, &address);
    if (connect(pair->socket, (struct sockaddr *)&address, length) != 0)
        return errno == EAGAIN ? PAIR_CONNECTING : note_error(pair, "connect to a process of this host");
    if (!is_same_user(pair)) {
        pair_set_error(pair, EACCES, "it runs as another user");
        return PAIR_DRAINING;
    }
    or_exit(watch(pair->transport, pair->socket, pair), "watch a socket");
    return PAIR_SENDING_HANDSHAKE;
}

static enum pair_state try_send_handshake(struct shm_pair *pair)
{
    struct handshake_message message;
    prepare_message(&message);
    message.handshake =
        shm_handshake_make(pair->transport->setup.self, pair->peer.id, &pair->peer.key, pair->out.bulk_size);
    struct cmsghdr *control = CMSG_FIRSTHDR(&message.header);
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &pair->memfd, sizeof(int));
    rlim_t limit = descriptor_raise_limit(); /* which also bounds the user's descriptors in transit */
    ssize_t length = sendmsg(pair->socket, &message.header, MSG_NOSIGNAL);
    descriptor_restore_limit(limit);
    if (length < 0 && (errno == EAGAIN || errno == ETOOMANYREFS))
        return PAIR_SENDING_HANDSHAKE;
    if (length < 0)
        return note_error(pair, "pass shared memory to a peer");
    pair_close_memfd(pair);
    return PAIR_OPEN;
}

void shm_continue_connecting(struct shm_pair *pair)
{
    if (pair->state == PAIR_CONNECTING)
        pair_set_state(pair, try_connect(pair));
    if (pair->state == PAIR_SENDING_HANDSHAKE)
        pair_set_state(pair, try_send_handshake(pair));
}

static uint32_t choose_bulk_size(const struct shm_transport *transport)
{
    const struct shm_pair *pair;
    int count;
    DL_COUNT(transport->pairs, pair, count);
    if (count >= LARGE_PAIRS)
        return SMALL_BULK;
    return transport->setup.oversubscribed ? OVERSUBSCRIBED_BULK : LARGE_BULK;
}

struct shm_pair *shm_connect(struct shm_transport *transport, const struct contact *peer)
{
    uint32_t bulk_size = choose_bulk_size(transport);
    struct shm_pair *pair = create(transport, or_exit(open_socket(), "open a socket"), PAIR_CONNECTING);
    pair->peer = *peer;
    pair->memfd = create_memfd(segment_bytes(bulk_size));
    pair_map(pair, SHM_CONNECTOR, bulk_size);
    pair->mine->is_reading = true;
    DL_APPEND(transport->pairs, pair);
    shm_continue_connecting(pair);
    return pair;
}

static bool has_segment_of(const struct shm_pair *pair, uint32_t bulk_size)
{
    struct stat memory;
    if (pair->memfd < 0)
        return false;
    or_exit(fstat(pair->memfd, &memory), "look at a peer's shared memory");
    return (size_t)memory.st_size == segment_bytes(bulk_size);
}

/* Keeps the first descriptor that came, and closes any other. */
static void take_memfd(struct shm_pair *pair, struct msghdr *message)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); i-- > 0;) {
        pair_close_memfd(pair);
        memcpy(&pair->memfd, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
    }
}

static void reject(struct shm_pair *pair)
{
    /* Not freed here: the events that epoll has just returned may still name it. */
    struct shm_transport *transport = pair->transport;
    DL_DELETE(transport->unauthenticated, pair); // NOLINT(*NullDereference): it is on this list
    DL_APPEND(transport->pairs, pair);
    pair_close(pair);
}

static _Noreturn void explain_dropped_descriptor(const struct shm_pair *pair)
{
    descriptor_raise_limit();
    or_exit(fcntl(pair->socket, F_DUPFD_CLOEXEC, 0), "receive shared memory from a peer");
    fatal_exit("cannot receive shared memory from a peer: the kernel did not pass its descriptor on");
}

static void receive_handshake(struct shm_pair *pair)
{
    struct handshake_message message;
    prepare_message(&message);
    rlim_t limit = descriptor_raise_limit();
    ssize_t length = recvmsg(pair->socket, &message.header, MSG_CMSG_CLOEXEC);
    descriptor_restore_limit(limit);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length < 0)
        note_error(pair, "receive shared memory from a peer");
    if (length > 0)
        take_memfd(pair, &message.header);
    struct shm_transport *transport = pair->transport;
    bool is_from_peer =
        length == sizeof message.handshake &&
        shm_handshake_is_valid(&message.handshake, transport->setup.self, &transport->setup.key);
    /* The kernel drops a descriptor for which it finds no number, and reports only that something is missing.
     */
    if (is_from_peer && pair->memfd < 0 && (message.header.msg_flags & MSG_CTRUNC))
        explain_dropped_descriptor(pair);
    if (!is_from_peer || !has_segment_of(pair, message.handshake.bulk_size)) {
        reject(pair);
        return;
    }
    pair_map(pair, SHM_ACCEPTOR, message.handshake.bulk_size);
    pair_close_memfd(pair);
    DL_DELETE(transport->unauthenticated, pair);
    DL_APPEND(transport->pairs, pair);
    pair->state = PAIR_OPEN;
    pair->channel.owner =
        transport->setup.events->accepted(&transport->transport, &pair->channel, message.handshake.from);
    if (pair->channel.owner)
        pair->mine->is_reading = true;
    else
        pair_close(pair);
}

/* Keeps errno. */
static bool has_pending_connection(int listener)
{
    int errno_before = errno;
    bool is_readable = poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) != 0;
    errno = errno_before;
    return is_readable;
}

void shm_accept_all(struct shm_transport *transport)
{
    for (int turn = 0; turn < SOMAXCONN; turn++) {
        int descriptor = accept_socket(transport->listener);
        if (descriptor < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            return;
        /* accept looks for a free descriptor before it looks for a connection, so EMFILE may mean nothing. */
        if (descriptor < 0 && !has_pending_connection(transport->listener))
            return;
        struct shm_pair *pair =
            create(transport, or_exit(descriptor, "accept a connection"), PAIR_AWAITING_HANDSHAKE);
        struct shm_pair *other;
        int count;
        DL_COUNT(transport->unauthenticated, other, count);
        if (count == MAX_UNAUTHENTICATED)
            reject(transport->unauthenticated);
        DL_APPEND(transport->unauthenticated, pair);
        if (!is_same_user(pair)) {
            reject(pair);
            continue;
        }
        or_exit(watch(transport, descriptor, pair), "watch a socket");
        receive_handshake(pair);
    }
}

void shm_on_socket_readable(struct shm_pair *pair)
{
    if (pair->state == PAIR_AWAITING_HANDSHAKE) {
        receive_handshake(pair);
    } else if (pair->state < PAIR_DRAINING) {
        char wake_ups[256];
        ssize_t length = recv(pair->socket, wake_ups, sizeof wake_ups, 0);
        if (length == 0)
            pair_set_state(pair, PAIR_DRAINING);
        else if (length < 0 && errno != EAGAIN)
            pair_set_state(pair, note_error(pair, "read a socket"));
    }
}
