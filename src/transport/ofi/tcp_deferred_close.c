#include "transport/ofi/tcp_deferred_close.h"

#include "base/clock.h"
#include "base/descriptor_limit.h"
#include "base/memory.h"
#include "transport/ofi/tcp_status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#define LINGER_LIMIT SECOND

struct lingering_socket {
    int socket;
    int64_t deadline;
    struct lingering_socket *next;
};

void tcp_deferred_close_add(struct lingering_socket **list, int socket)
{
    /* The provider only closes its descriptor, which tells the peer nothing if a forked child has a copy. */
    if (socket < 0 || shutdown(socket, SHUT_WR))
        return;
    rlim_t limit = descriptor_raise_limit();
    int copy = descriptor_move_up(fcntl(socket, F_DUPFD_CLOEXEC, 0));
    descriptor_restore_limit(limit);
    if (copy < 0)
        return;
    struct lingering_socket *lingering = memory_allocate(sizeof *lingering);
    *lingering = (struct lingering_socket){.socket = copy, .deadline = clock_now() + LINGER_LIMIT};
    LL_PREPEND(*list, lingering);
}

static bool has_lingered_enough(const struct lingering_socket *lingering)
{
    ssize_t discarded = recv(lingering->socket, NULL, INT32_MAX, MSG_TRUNC | MSG_DONTWAIT);
    bool peer_closed = discarded == 0 || (discarded < 0 && errno != EAGAIN);
    /* The end of file counts as one byte, and its acknowledgement is often delayed. */
    return peer_closed || tcp_send_queue_bytes(lingering->socket) <= 1 || clock_now() > lingering->deadline;
}

void tcp_deferred_close_reap(struct lingering_socket **list)
{
    while (*list) {
        struct lingering_socket *lingering = *list;
        if (has_lingered_enough(lingering)) {
            *list = lingering->next;
            close(lingering->socket);
            free(lingering);
        } else {
            list = &lingering->next;
        }
    }
}

void tcp_deferred_close_finish(struct lingering_socket **list)
{
    tcp_deferred_close_reap(list);
    while (*list) {
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        tcp_deferred_close_reap(list);
    }
}
