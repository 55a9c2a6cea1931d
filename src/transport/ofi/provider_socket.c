#include "transport/ofi/provider_socket.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "transport/ofi/provider_syscalls.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <utlist.h>

/* A new descriptor is the lowest that was free, so the search need not go far past the used ones. */
enum { UNUSED_DESCRIPTOR_LIMIT = 1024, DEFER_ACCEPT_SECONDS = 3600, RESETS_AT_ONCE = 16 };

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
    int newest = provider_syscalls_newest_socket();
    for (int descriptor = newest; descriptor >= 0; descriptor--)
        if (has_addresses(descriptor, local, remote, length))
            return descriptor;
    int unused = 0;
    for (int descriptor = newest + 1; unused < UNUSED_DESCRIPTOR_LIMIT; descriptor++) {
        if (has_addresses(descriptor, local, remote, length))
            return descriptor;
        if (errno == EBADF)
            unused++;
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
    /* A connection takes no descriptor until it has sent something. */
    setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){DEFER_ACCEPT_SECONDS}, sizeof(int));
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

void socket_watch_for_reset(int watch, int socket)
{
    if (socket >= 0 &&
        epoll_ctl(watch, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLET, .data.fd = socket}))
        shortage_exit("watch a socket", errno, LIMIT_DESCRIPTOR, 0);
}

void socket_forget_resets(int watch)
{
    struct epoll_event events[RESETS_AT_ONCE];
    int count;
    do {
        count = epoll_wait(watch, events, array_length(events), 0);
        for (int i = 0; i < count; i++)
            getsockopt(events[i].data.fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    } while (count == array_length(events));
}
