#include "transport/shm/connection.h"

#include "base/descriptor_limit.h"
#include "base/fatal.h"
#include "transport/resource_shortage.h"
#include "transport/shm/local_socket.h"
#include "transport/shm/ring_channel.h"
#include "transport/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

static int watch(struct shm_transport *transport, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    return epoll_ctl(transport->transport.descriptor, EPOLL_CTL_ADD, descriptor, &event);
}

bool shm_listen(struct shm_transport *transport)
{
    transport->wakeup_sender = local_socket_open(SOCK_DGRAM);
    if (transport->wakeup_sender < 0)
        return false;
    transport->wakeup_receiver = local_socket_bind(&transport->address, SHM_WAKEUP);
    if (transport->wakeup_receiver < 0 || watch(transport, transport->wakeup_receiver) != 0)
        return false;
    transport->listener_user = geteuid();
    transport->listener = local_socket_bind(&transport->address, SHM_LISTENER);
    return transport->listener >= 0 && watch(transport, transport->listener) == 0;
}

void shm_stop_listening(struct shm_transport *transport)
{
    while (transport->unauthenticated_count > 0)
        close(transport->unauthenticated[--transport->unauthenticated_count]);
    if (transport->listener >= 0)
        close(transport->listener);
    if (transport->wakeup_receiver >= 0)
        close(transport->wakeup_receiver);
    if (transport->wakeup_sender >= 0)
        close(transport->wakeup_sender);
}

static struct ucred peer_of_socket(int socket)
{
    struct ucred peer;
    shortage_check(local_socket_peer(socket, &peer), "find out whose a connection is");
    return peer;
}

/* Sending */

/* Handshakes to one process leave in the order of their pairs. */
static bool waits_for_older_pair(const struct shm_pair *pair)
{
    for (const struct shm_pair *older = pair->transport->pairs; older != pair; older = older->next)
        if (!older->has_sent_handshake && older->state < PAIR_RETIRED &&
            process_id_equal(older->peer, pair->peer))
            return true;
    return false;
}

/* After a call on the socket has failed. */
static void handle_send_error(struct shm_pair *pair, const char *action)
{
    int error = errno;
    if (shortage_is_cause_of(error))
        shortage_exit(action, error, LIMIT_DESCRIPTOR, 0);
    /* This user has too many descriptors in transit, so the other pairs need not try. */
    if (error == ETOOMANYREFS)
        pair->transport->no_handshakes_until = clock_now() + SHM_RETRY_INTERVAL;
    /* Or the peer's queue of connections is full, or it has dropped this one as unauthenticated. */
    bool may_pass = error == ETOOMANYREFS || error == EAGAIN || error == EPIPE || error == ECONNRESET;
    if (!may_pass)
        pair_fail(pair, error, strerror(error));
}

static void send_on(struct shm_pair *pair, int socket)
{
    struct shm_transport *transport = pair->transport;
    struct shm_handshake handshake = {.from = transport->setup.self,
                                      .to = pair->peer,
                                      .from_address = transport->address,
                                      .id_location = (uintptr_t)&transport->setup.self,
                                      .capacity = transport->capacity,
                                      .index = (uint16_t)pair->index,
                                      .first_cell = (uint16_t)pair->out.cell};
    shm_handshake_sign(&handshake, &pair->peer_address);
    struct sockaddr_un name;
    socklen_t length = shm_address_name(&pair->peer_address, SHM_LISTENER, &name);
    if (connect(socket, (struct sockaddr *)&name, length) != 0) {
        handle_send_error(pair, "connect to a process of this host");
        return;
    }
    struct ucred peer = peer_of_socket(socket);
    pair->pid = peer.pid;
    if (peer.uid != geteuid()) {
        pair_fail(pair, EACCES, "it runs as another user");
    } else if (local_socket_send(socket, &handshake, transport->memfd) < 0) {
        handle_send_error(pair, "pass shared memory to a peer");
    } else {
        pair->has_sent_handshake = true;
        pair_advance(pair, PAIR_OPEN);
    }
}

void shm_send_handshake(struct shm_pair *pair)
{
    if (clock_now() >= pair->transport->no_handshakes_until && !waits_for_older_pair(pair)) {
        int socket = shortage_check(local_socket_open(SOCK_STREAM), "open a socket");
        send_on(pair, socket);
        close(socket);
    }
    if (pair->state == PAIR_CONNECTING)
        shm_retry_later(pair->transport);
}

/* Receiving */

static struct shm_pair *pair_for(struct shm_transport *transport, const struct shm_handshake *handshake)
{
    struct shm_pair *pair;
    DL_FOREACH (transport->pairs, pair) {
        if (process_id_equal(pair->peer, handshake->from) && pair_awaits_handshake(pair))
            return pair;
    }
    return pair_create(transport, &ring_channel_operations, handshake->from, &handshake->from_address);
}

static _Noreturn void explain_dropped_descriptor(int socket)
{
    descriptor_raise_limit();
    shortage_check(fcntl(socket, F_DUPFD_CLOEXEC, 0), "receive shared memory from a peer");
    fatal_exit("cannot receive shared memory from a peer: the kernel did not pass its descriptor on");
}

/* False if nothing has come yet. A sender counts its frames as sent, so its handshake is never dropped. */
static bool try_receive(struct shm_transport *transport, int socket)
{
    struct shm_handshake handshake;
    int memfd;
    bool is_cut;
    struct ucred peer = peer_of_socket(socket);
    if (peer.uid != transport->listener_user)
        return true;
    int length = local_socket_receive(socket, &handshake, &memfd, &is_cut);
    if (length < 0 && errno == EAGAIN)
        return false;
    if (length < 0 && errno != ECONNRESET)
        shortage_exit("receive shared memory from a peer", errno, LIMIT_DESCRIPTOR, 0);
    bool is_from_peer = length == sizeof handshake &&
                        shm_handshake_is_valid(&handshake, transport->setup.self, &transport->address);
    /* The kernel drops a descriptor for which it finds no number, and reports only that something is missing.
     */
    if (is_from_peer && memfd < 0 && is_cut)
        explain_dropped_descriptor(socket);
    if (memfd < 0)
        return true;
    if (is_from_peer && shm_segment_has_capacity(memfd, handshake.capacity)) {
        struct shm_pair *pair = pair_for(transport, &handshake);
        pair->pid = peer.pid;
        pair_attach(pair, &handshake, memfd);
    }
    close(memfd);
    return true;
}

static void remove_unauthenticated(struct shm_transport *transport, int index)
{
    int *sockets = transport->unauthenticated;
    /* Closing alone would not do that if a forked child holds a copy of the socket. */
    epoll_ctl(transport->transport.descriptor, EPOLL_CTL_DEL, sockets[index], NULL);
    close(sockets[index]);
    transport->unauthenticated_count--;
    memmove(&sockets[index], &sockets[index + 1],
            (size_t)(transport->unauthenticated_count - index) * sizeof(int));
}

static void read_unauthenticated(struct shm_transport *transport)
{
    for (int index = 0; index < transport->unauthenticated_count;) {
        if (try_receive(transport, transport->unauthenticated[index]))
            remove_unauthenticated(transport, index);
        else
            index++;
    }
}

static void add_unauthenticated(struct shm_transport *transport, int socket)
{
    if (transport->unauthenticated_count == MAX_UNAUTHENTICATED) {
        /* Either its handshake is here now, or sending that fails, and the peer connects again. */
        shutdown(transport->unauthenticated[0], SHUT_RD);
        try_receive(transport, transport->unauthenticated[0]);
        remove_unauthenticated(transport, 0);
    }
    shortage_check(watch(transport, socket), "watch a socket");
    transport->unauthenticated[transport->unauthenticated_count++] = socket;
}

/* Keeps errno. */
static bool has_pending_connection(int listener)
{
    int errno_before = errno;
    bool is_readable = poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) != 0;
    errno = errno_before;
    return is_readable;
}

void shm_receive_handshakes(struct shm_transport *transport)
{
    read_unauthenticated(transport);
    /* The kernel queues one connection more than the backlog. */
    for (int turn = 0; turn <= SOMAXCONN; turn++) {
        int socket = local_socket_accept(transport->listener);
        if (socket < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            return;
        /* accept looks for a free descriptor before it looks for a connection, so EMFILE may mean nothing. */
        if (socket < 0 && !has_pending_connection(transport->listener))
            return;
        shortage_check(socket, "accept a connection");
        /* One of the older connections may have an earlier handshake of the same process by now. */
        read_unauthenticated(transport);
        if (try_receive(transport, socket))
            close(socket);
        else
            add_unauthenticated(transport, socket);
    }
}
