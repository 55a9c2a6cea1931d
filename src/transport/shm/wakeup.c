#include "transport/shm/wakeup.h"

#include "transport/resource_shortage.h"
#include "transport/shm/local_socket.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { WAKEUPS_AT_ONCE = 16 };

/* Returns 0, EAGAIN or ECONNREFUSED. */
static int try_send(struct shm_transport *transport, const struct shm_address *address)
{
    struct sockaddr_un name;
    socklen_t length = shm_address_name(address, SHM_WAKEUP, &name);
    if (sendto(transport->wakeup_sender, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&name, length) == 1)
        return 0;
    if (errno != EAGAIN && errno != ECONNREFUSED)
        shortage_exit("wake a process of this host", errno, LIMIT_DESCRIPTOR, 0);
    return errno;
}

/* A datagram counts against its sender's buffer until it is read, so a few hundred peers that do not run fill
 * that. If a new socket is refused too, the receiver's queue is full, and so a wake-up is waiting there. */
static int send_wakeup(struct shm_transport *transport, const struct shm_address *address)
{
    int error = try_send(transport, address);
    if (error != EAGAIN)
        return error;
    close(transport->wakeup_sender);
    transport->wakeup_sender = shortage_check(local_socket_open(SOCK_DGRAM), "open a socket");
    return try_send(transport, address);
}

/* The word is cleared only after the datagram has left. The other way round, a waker that was stopped or
 * killed in between would keep all other peers from waking the sleeper. */
void wakeup_if_asleep(struct shm_transport *transport, struct segment *sleeper,
                      const struct shm_address *address)
{
    uint64_t sleep = sleeper->header.sleep;
    if (!sleep)
        return;
    send_wakeup(transport, address);
    atomic_compare_exchange_strong(&sleeper->header.sleep, &sleep, 0);
}

void wakeup_self(struct shm_transport *transport)
{
    send_wakeup(transport, &transport->address);
}

void wakeup_receive_all(struct shm_transport *transport)
{
    struct mmsghdr messages[WAKEUPS_AT_ONCE] = {0};
    if (recvmmsg(transport->wakeup_receiver, messages, WAKEUPS_AT_ONCE, 0, NULL) < 0 && errno != EAGAIN)
        shortage_exit("read a socket", errno, LIMIT_DESCRIPTOR, 0);
}

bool wakeup_finds_peer_reaped(const struct shm_pair *pair)
{
    return pair->pid && kill(pair->pid, 0) != 0 && errno == ESRCH;
}

/* A child that the peer has forked may keep its socket open. */
bool wakeup_finds_peer_gone(struct shm_pair *pair)
{
    return wakeup_finds_peer_reaped(pair) ||
           send_wakeup(pair->transport, &pair->peer_address) == ECONNREFUSED;
}
