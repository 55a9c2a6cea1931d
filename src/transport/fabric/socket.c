#include "transport/fabric/socket.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/descriptor.h"
#include "base/memory.h"
#include "transport/fabric/imports.h"
#include "transport/shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#define LINGER_LIMIT SECOND

/* A new descriptor is the lowest that was free, so the search need not go far past the used ones. */
enum { UNUSED_DESCRIPTOR_LIMIT = 1024, SILENT_STRANGER_SECONDS = 3600 };
enum { TCP_STATE_CLOSED = 7 }; /* TCP_CLOSE of <netinet/tcp.h>, which lacks the newer fields of tcp_info */

/* The latest that the provider has made. Atomic, since the application may use libfabric too. */
static _Atomic int newest_socket = -1;

static int take_new_socket(int descriptor, rlim_t limit)
{
    descriptor = descriptor_move_up(descriptor);
    descriptor_restore_limit(limit);
    if (descriptor >= 0)
        newest_socket = descriptor;
    return descriptor;
}

static int socket_for_provider(int domain, int type, int protocol)
{
    rlim_t limit = descriptor_raise_limit();
    return take_new_socket(socket(domain, type, protocol), limit);
}

static int accept_for_provider(int listener, struct sockaddr *address, socklen_t *length)
{
    rlim_t limit = descriptor_raise_limit();
    return take_new_socket(accept(listener, address, length), limit);
}

/* When this fails in the middle of a handshake, the provider tells nobody, and both ends wait for ever. */
static int epoll_ctl_for_provider(int set, int operation, int descriptor, struct epoll_event *event)
{
    int result = epoll_ctl(set, operation, descriptor, event);
    if (result != 0 && shortage_is_cause_of(errno))
        shortage_exit("watch a socket", errno, LIMIT_DESCRIPTOR, 0);
    return result;
}

static bool can_skip_polling;
static THREAD_LOCAL bool skips_polling;

static int epoll_wait_for_provider(int set, struct epoll_event *events, int max_events, int timeout)
{
    if (skips_polling && timeout == 0)
        return 0;
    return epoll_wait(set, events, max_events, timeout);
}

void socket_skip_polling(bool skip)
{
    skips_polling = skip;
}

bool socket_can_skip_polling(void)
{
    return can_skip_polling;
}

/* The provider keeps the number that the kernel gives it, and accepts connections while the application runs.
 * So only its own calls are a safe place to choose another number. */
void socket_intercept_calls(const void *address_in_libfabric)
{
    imports_replace(address_in_libfabric, "socket", (void (*)(void))socket_for_provider);
    imports_replace(address_in_libfabric, "accept", (void (*)(void))accept_for_provider);
    imports_replace(address_in_libfabric, "epoll_ctl", (void (*)(void))epoll_ctl_for_provider);
    can_skip_polling =
        imports_replace(address_in_libfabric, "epoll_wait", (void (*)(void))epoll_wait_for_provider);
}

/* With no `remote`, it is a listener that is wanted. Sets errno to EBADF if the descriptor is not open. */
static bool has_addresses(int descriptor, const void *local, const void *remote, size_t length)
{
    struct sockaddr_storage name;
    socklen_t size = sizeof name;
    errno = 0;
    if (getsockname(descriptor, (struct sockaddr *)&name, &size) != 0)
        return false;
    if (size != length || memcmp(&name, local, length) != 0)
        return false;
    int protocol = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    if (protocol != IPPROTO_TCP)
        return false;
    /* Unlike getpeername, this answers before the connection is made and after it is reset. */
    bool has_peer = getsockopt(descriptor, SOL_SOCKET, SO_PEERNAME, &name, &size) == 0;
    return remote ? has_peer && memcmp(&name, remote, length) == 0 : !has_peer;
}

static int find(const void *local, const void *remote, size_t length)
{
    int newest = newest_socket;
    for (int descriptor = newest; descriptor >= 0; descriptor--)
        if (has_addresses(descriptor, local, remote, length))
            return descriptor;
    for (int descriptor = newest + 1, unused = 0; unused < UNUSED_DESCRIPTOR_LIMIT; descriptor++) {
        if (has_addresses(descriptor, local, remote, length))
            return descriptor;
        unused += errno == EBADF;
    }
    return -1;
}

void socket_guard_listener(const void *address, size_t length)
{
    int listener = find(address, NULL, length);
    if (listener < 0)
        return;
    /* The provider reads a request from a blocking socket, which inherits this limit of one tick. */
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1}, sizeof(struct timeval));
    /* A connection takes no descriptor until it has said something. */
    setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENT_STRANGER_SECONDS}, sizeof(int));
}

bool socket_move_signal(int from, int to)
{
    /* It was made just before the set, and is its only member. */
    for (int descriptor = from - 1; descriptor >= 0; descriptor--) {
        if (epoll_ctl(from, EPOLL_CTL_DEL, descriptor, NULL) == 0)
            return epoll_ctl(to, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) == 0;
    }
    return true;
}

int socket_adopt(const void *local, const void *remote, size_t length)
{
    int socket = find(local, remote, length);
    if (socket >= 0)
        fcntl(socket, F_SETFD, FD_CLOEXEC);
    return socket;
}

static int queued_bytes(int socket, unsigned long queue)
{
    int bytes = 0;
    return socket >= 0 && ioctl(socket, queue, &bytes) == 0 ? bytes : 0;
}

bool socket_has_unread(int socket)
{
    return queued_bytes(socket, SIOCINQ) > 0;
}

static struct tcp_info describe(int socket)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

bool socket_has_unacknowledged(int socket)
{
    /* A reset empties the queue, but SIOCOUTQ would go on counting its bytes. */
    struct tcp_info info = describe(socket);
    return info.tcpi_state != TCP_STATE_CLOSED && (info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0);
}

bool socket_has_lost_segments(int socket)
{
    /* A segment that the peer reports as a duplicate was sent again only because its answer was slow. */
    struct tcp_info info = describe(socket);
    return info.tcpi_rcv_ooopack > 0 || info.tcpi_total_retrans > info.tcpi_dsack_dups;
}

enum socket_health socket_health(int socket)
{
    struct tcp_info info = describe(socket);
    if (info.tcpi_retransmits > 0 || info.tcpi_probes > 1)
        return SOCKET_UNANSWERED;
    return info.tcpi_unacked > 0 || queued_bytes(socket, SIOCOUTQ) > 0 ? SOCKET_SENDING : SOCKET_SETTLED;
}

int64_t socket_last_answer(int socket, int64_t now)
{
    return now - describe(socket).tcpi_last_ack_recv * MILLISECOND;
}

void socket_watch_for_reset(int watch, int socket)
{
    if (socket >= 0 &&
        epoll_ctl(watch, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLET, {.fd = socket}}))
        shortage_exit("watch a socket", errno, LIMIT_DESCRIPTOR, 0);
}

void socket_forget_resets(int watch)
{
    struct epoll_event events[16];
    int count;
    do {
        count = epoll_wait(watch, events, array_length(events), 0);
        for (int i = 0; i < count; i++)
            getsockopt(events[i].data.fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    } while (count == array_length(events));
}

struct lingering {
    int socket;
    int64_t deadline;
    struct lingering *next;
};

void socket_linger(struct lingering **list, int socket)
{
    /* The provider only closes its descriptor, which tells the peer nothing if a forked child has a copy. */
    if (socket < 0 || shutdown(socket, SHUT_WR))
        return;
    rlim_t limit = descriptor_raise_limit();
    int copy = descriptor_move_up(fcntl(socket, F_DUPFD_CLOEXEC, 0));
    descriptor_restore_limit(limit);
    if (copy < 0)
        return;
    struct lingering *lingering = memory_allocate(sizeof *lingering);
    *lingering = (struct lingering){.socket = copy, .deadline = clock_now() + LINGER_LIMIT};
    LL_PREPEND(*list, lingering);
}

static bool has_lingered_enough(const struct lingering *lingering)
{
    ssize_t discarded = recv(lingering->socket, NULL, INT32_MAX, MSG_TRUNC | MSG_DONTWAIT);
    bool peer_closed = discarded == 0 || (discarded < 0 && errno != EAGAIN);
    /* The end of file counts as one byte, and its acknowledgement is often delayed. */
    return peer_closed || queued_bytes(lingering->socket, SIOCOUTQ) <= 1 || clock_now() > lingering->deadline;
}

void socket_reap_lingering(struct lingering **list)
{
    while (*list) {
        struct lingering *lingering = *list;
        if (has_lingered_enough(lingering)) {
            *list = lingering->next;
            close(lingering->socket);
            free(lingering);
        } else {
            list = &lingering->next;
        }
    }
}
