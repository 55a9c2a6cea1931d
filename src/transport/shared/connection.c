/* How two processes of a host come to share a segment, and how they part. */
#include "base/descriptor.h"
#include "base/fatal.h"
#include "base/memory.h"
#include "transport/shared/pair.h"
#include "transport/shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

enum {
    GREETING_VERSION = 1,
    FRAMED_MOST = 64 * 1024,
    OVERSUBSCRIBED_FRAMED_MOST = 32 * 1024, /* there the two copies through a ring cannot overlap */
    /* A line is claimed back faster once it has left the reader's own cache, which a long ring sees to. Ranks
     * that share a processor share that cache too, and are better off staying in it. */
    LARGE_BULK = 512 * 1024,
    OVERSUBSCRIBED_BULK = 256 * 1024,
    SMALL_BULK = 64 * 1024,
    LARGE_PAIRS = 32, /* a process that talks to more peers than this gives the others the small bulk area */
    POPULATED_AFTER = 8 * 1024,
    MOST_STRANGERS = 128,
};

struct greeting {
    uint32_t version, bulk_size;
    struct process_id from, to;
    unsigned char proof[crypto_generichash_BYTES];
};

/* A message with room for one descriptor. */
struct parcel {
    struct greeting greeting;
    struct iovec part;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_prepare(struct parcel *parcel)
{
    *parcel = (struct parcel){.part = {&parcel->greeting, sizeof parcel->greeting}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->part,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
}

static void prove(const struct greeting *greeting, const struct world_key *key, unsigned char *proof)
{
    crypto_generichash(proof, sizeof greeting->proof, (const unsigned char *)greeting,
                       offsetof(struct greeting, proof), key->bytes, sizeof key->bytes);
}

/* An abstract name that nobody without the key can guess, and so take first. */
static socklen_t address_of(struct process_id id, const struct world_key *key, struct sockaddr_un *address)
{
    static const char prefix[] = "\0exeunt-";
    unsigned char digest[16];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)&id, sizeof id, key->bytes,
                       sizeof key->bytes);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, prefix, sizeof prefix - 1);
    sodium_bin2hex(address->sun_path + sizeof prefix - 1, 2 * sizeof digest + 1, digest, sizeof digest);
    return offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + 2 * sizeof digest;
}

static int must(int result, const char *action)
{
    if (result < 0)
        shortage_exit(action, errno, LIMIT_DESCRIPTOR, 0);
    return result;
}

/* After a call on the pair's socket has failed. Returns the pair's next state. */
static enum pair_state note_error(struct pair *pair, const char *action)
{
    if (shortage_is_cause_of(errno))
        shortage_exit(action, errno, LIMIT_DESCRIPTOR, 0);
    pair_set_error(pair, errno, strerror(errno));
    return PAIR_ENDING;
}

void pair_set_error(struct pair *pair, int error, const char *text)
{
    pair->channel.error = error;
    pair->channel.error_text = text;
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

static int create_memory(size_t bytes)
{
    /* A memfd counts as a file, and ftruncate would raise SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes > file_size.rlim_cur)
        shortage_exit("create shared memory", EFBIG, LIMIT_FILE_SIZE, bytes);
    rlim_t limit = descriptor_raise_limit();
    int memory = descriptor_move_up(memfd_create("exeunt", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    descriptor_restore_limit(limit);
    must(memory, "create shared memory");
    must(ftruncate(memory, (off_t)bytes), "size shared memory");
    must(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
    return memory;
}

static int watch(struct shared_transport *transport, int descriptor, struct pair *pair)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = pair};
    return epoll_ctl(transport->transport.descriptor, EPOLL_CTL_ADD, descriptor, &event);
}

bool pair_listen(struct shared_transport *transport)
{
    struct sockaddr_un address;
    socklen_t length = address_of(transport->setup.self, &transport->setup.key, &address);
    transport->listener = open_socket();
    return transport->listener >= 0 && bind(transport->listener, (struct sockaddr *)&address, length) == 0 &&
           listen(transport->listener, SOMAXCONN) == 0 && watch(transport, transport->listener, NULL) == 0;
}

static struct pair *create(struct shared_transport *transport, int descriptor, enum pair_state state)
{
    struct pair *pair = memory_allocate(sizeof *pair);
    *pair = (struct pair){.channel.operations = &pair_operations,
                          .channel.eager_limit =
                              transport->setup.oversubscribed ? OVERSUBSCRIBED_FRAMED_MOST : FRAMED_MOST,
                          .state = state,
                          .transport = transport,
                          .socket = descriptor,
                          .memory = -1};
    return pair;
}

void pair_set_state(struct pair *pair, enum pair_state state)
{
    if (state >= PAIR_ENDING && pair->mine) {
        pair->mine->listens = false;
        atomic_thread_fence(memory_order_seq_cst);
    }
    pair->state = state;
    pair->transport->untidy |= state != PAIR_OPEN;
}

static size_t segment_bytes(uint32_t bulk_size)
{
    return sizeof(struct segment) + 2 * (size_t)bulk_size;
}

void pair_populate_if_used(struct pair *pair)
{
    if (pair->is_populated || pair->transport->setup.oversubscribed ||
        pair->in.bulk_bytes + pair->out.bulk_bytes < POPULATED_AFTER)
        return;
    pair->is_populated = true;
    madvise(pair->segment, segment_bytes(pair->out.bulk_size), MADV_POPULATE_WRITE);
}

static void map(struct pair *pair, int side, uint32_t bulk_size)
{
    struct segment *segment =
        shortage_checked_map("map shared memory", segment_bytes(bulk_size), MAP_SHARED, pair->memory);
    madvise(segment, segment_bytes(bulk_size), MADV_DONTFORK);
    unsigned char *bulk = (unsigned char *)(segment + 1);
    pair->segment = segment;
    pair->mine = &segment->sides[side];
    pair->theirs = &segment->sides[!side];
    pair->out =
        (struct ring_end){&segment->rings[side], bulk + (size_t)side * bulk_size, .bulk_size = bulk_size};
    pair->in =
        (struct ring_end){&segment->rings[!side], bulk + (size_t)!side * bulk_size, .bulk_size = bulk_size};
}

static void close_memory(struct pair *pair)
{
    if (pair->memory >= 0)
        close(pair->memory);
    pair->memory = -1;
}

/* Also learns the peer's process id, as this process's namespace numbers it. */
static bool is_same_user(struct pair *pair)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(pair->socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0)
        return false;
    pair->pid = peer.pid;
    pair->direct_forbidden = peer.pid == 0;
    return peer.uid == geteuid();
}

static enum pair_state try_connect(struct pair *pair)
{
    struct sockaddr_un address;
    socklen_t length = address_of(pair->peer.id, &pair->peer.key, &address);
    if (connect(pair->socket, (struct sockaddr *)&address, length) != 0)
        return errno == EAGAIN ? PAIR_CONNECTING : note_error(pair, "connect to a process of this host");
    if (!is_same_user(pair)) {
        pair_set_error(pair, EACCES, "it runs as another user");
        return PAIR_ENDING;
    }
    must(watch(pair->transport, pair->socket, pair), "watch a socket");
    return PAIR_GREETING;
}

static enum pair_state try_greet(struct pair *pair)
{
    struct parcel parcel;
    parcel_prepare(&parcel);
    parcel.greeting = (struct greeting){
        GREETING_VERSION, pair->out.bulk_size, pair->transport->setup.self, pair->peer.id, {0}};
    prove(&parcel.greeting, &pair->peer.key, parcel.greeting.proof);
    struct cmsghdr *control = CMSG_FIRSTHDR(&parcel.message);
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &pair->memory, sizeof(int));
    rlim_t limit = descriptor_raise_limit(); /* which also bounds the user's descriptors in transit */
    ssize_t length = sendmsg(pair->socket, &parcel.message, MSG_NOSIGNAL);
    descriptor_restore_limit(limit);
    if (length < 0 && (errno == EAGAIN || errno == ETOOMANYREFS))
        return PAIR_GREETING;
    if (length < 0)
        return note_error(pair, "pass shared memory to a peer");
    close_memory(pair);
    return PAIR_OPEN;
}

void pair_introduce(struct pair *pair)
{
    if (pair->state == PAIR_CONNECTING)
        pair_set_state(pair, try_connect(pair));
    if (pair->state == PAIR_GREETING)
        pair_set_state(pair, try_greet(pair));
}

/* Needs nothing of the peer: the kernel holds the connection and the memfd until the peer next looks. */
struct pair *pair_connect(struct shared_transport *transport, const struct contact *peer)
{
    struct pair *pair;
    int count;
    DL_COUNT(transport->pairs, pair, count);
    uint32_t bulk_size = count >= LARGE_PAIRS              ? SMALL_BULK
                         : transport->setup.oversubscribed ? OVERSUBSCRIBED_BULK
                                                           : LARGE_BULK;

    pair = create(transport, must(open_socket(), "open a socket"), PAIR_CONNECTING);
    pair->peer = *peer;
    pair->memory = create_memory(segment_bytes(bulk_size));
    map(pair, 0, bulk_size);
    pair->mine->listens = true;
    DL_APPEND(transport->pairs, pair);
    pair_introduce(pair);
    return pair;
}

static bool is_genuine(const struct pair *pair, const struct greeting *greeting)
{
    const struct transport_setup *setup = &pair->transport->setup;
    unsigned char proof[sizeof greeting->proof];
    prove(greeting, &setup->key, proof);
    return sodium_memcmp(proof, greeting->proof, sizeof proof) == 0 &&
           greeting->version == GREETING_VERSION && process_id_equal(greeting->to, setup->self) &&
           (greeting->bulk_size == LARGE_BULK || greeting->bulk_size == OVERSUBSCRIBED_BULK ||
            greeting->bulk_size == SMALL_BULK);
}

static bool has_segment_of(const struct pair *pair, uint32_t bulk_size)
{
    struct stat memory;
    if (pair->memory < 0)
        return false;
    must(fstat(pair->memory, &memory), "look at a peer's shared memory");
    return (size_t)memory.st_size == segment_bytes(bulk_size);
}

/* Keeps the first descriptor that came, and closes any other. */
static void take_memory(struct pair *pair, struct msghdr *message)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); i-- > 0;) {
        close_memory(pair);
        memcpy(&pair->memory, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
    }
}

static void dismiss(struct pair *stranger)
{
    /* Not freed here: the epoll results in hand may still name it. */
    struct shared_transport *transport = stranger->transport;
    DL_DELETE(transport->strangers, stranger); // NOLINT(*NullDereference): it is on this list
    DL_APPEND(transport->pairs, stranger);
    pair_hang_up(stranger);
}

static _Noreturn void explain_dropped_descriptor(const struct pair *pair)
{
    descriptor_raise_limit();
    must(fcntl(pair->socket, F_DUPFD_CLOEXEC, 0), "receive shared memory from a peer");
    fatal_exit("cannot receive shared memory from a peer: the kernel did not pass its descriptor on");
}

static void hear_greeting(struct pair *pair)
{
    struct parcel parcel;
    parcel_prepare(&parcel);
    rlim_t limit = descriptor_raise_limit();
    ssize_t length = recvmsg(pair->socket, &parcel.message, MSG_CMSG_CLOEXEC);
    descriptor_restore_limit(limit);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length < 0)
        note_error(pair, "receive shared memory from a peer");
    if (length > 0)
        take_memory(pair, &parcel.message);
    bool is_from_peer = length == sizeof parcel.greeting && is_genuine(pair, &parcel.greeting);
    /* The kernel drops a descriptor for which it finds no number, and reports only that something is missing.
     */
    if (is_from_peer && pair->memory < 0 && (parcel.message.msg_flags & MSG_CTRUNC))
        explain_dropped_descriptor(pair);
    if (!is_from_peer || !has_segment_of(pair, parcel.greeting.bulk_size)) {
        dismiss(pair);
        return;
    }
    struct shared_transport *transport = pair->transport;
    map(pair, 1, parcel.greeting.bulk_size);
    close_memory(pair);
    DL_DELETE(transport->strangers, pair);
    DL_APPEND(transport->pairs, pair);
    pair->state = PAIR_OPEN;
    pair->channel.owner =
        transport->setup.events->accepted(&transport->transport, &pair->channel, parcel.greeting.from);
    if (pair->channel.owner)
        pair->mine->listens = true;
    else
        pair_hang_up(pair);
}

/* Keeps errno. */
static bool has_caller(int listener)
{
    int errno_before = errno;
    bool is_readable = poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) != 0;
    errno = errno_before;
    return is_readable;
}

void pair_accept_all(struct shared_transport *transport)
{
    for (int turn = 0; turn < SOMAXCONN; turn++) {
        int descriptor = accept_socket(transport->listener);
        if (descriptor < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            return;
        /* accept looks for a free descriptor before it looks for a caller. */
        if (descriptor < 0 && !has_caller(transport->listener))
            return;
        struct pair *pair = create(transport, must(descriptor, "accept a connection"), PAIR_STRANGER), *other;
        int count;
        DL_COUNT(transport->strangers, other, count);
        if (count == MOST_STRANGERS)
            dismiss(transport->strangers);
        DL_APPEND(transport->strangers, pair);
        if (!is_same_user(pair)) {
            dismiss(pair);
            continue;
        }
        must(watch(transport, descriptor, pair), "watch a socket");
        hear_greeting(pair);
    }
}

void pair_hear(struct pair *pair)
{
    if (pair->state == PAIR_STRANGER) {
        hear_greeting(pair);
    } else if (pair->state < PAIR_ENDING) {
        char wake_ups[256];
        ssize_t length = recv(pair->socket, wake_ups, sizeof wake_ups, 0);
        if (length == 0)
            pair_set_state(pair, PAIR_ENDING);
        else if (length < 0 && errno != EAGAIN)
            pair_set_state(pair, note_error(pair, "read a socket"));
    }
}

void pair_hang_up(struct pair *pair)
{
    if (pair->state == PAIR_CLOSED)
        return;
    /* Closing alone would do neither if a forked child holds a copy of the socket. */
    epoll_ctl(pair->transport->transport.descriptor, EPOLL_CTL_DEL, pair->socket, NULL);
    shutdown(pair->socket, SHUT_RDWR);
    close(pair->socket);
    close_memory(pair);
    pair_set_state(pair, PAIR_CLOSED);
}

void pair_free(struct pair **list, struct pair *pair)
{
    pair_hang_up(pair);
    DL_DELETE(*list, pair);
    if (pair->segment)
        munmap(pair->segment, segment_bytes(pair->out.bulk_size));
    free(pair);
}
