#include "transport/shm/local_socket.h"

#include "base/descriptor_limit.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int local_socket_open(int type)
{
    rlim_t limit = descriptor_raise_limit();
    int descriptor = descriptor_move_up(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    descriptor_restore_limit(limit);
    return descriptor;
}

int local_socket_bind(const struct shm_address *address, enum shm_socket socket)
{
    struct sockaddr_un name;
    socklen_t length = shm_address_name(address, socket, &name);
    int descriptor = local_socket_open(socket == SHM_LISTENER ? SOCK_STREAM : SOCK_DGRAM);
    if (descriptor < 0)
        return -1;
    if (bind(descriptor, (struct sockaddr *)&name, length) == 0 &&
        (socket != SHM_LISTENER || listen(descriptor, SOMAXCONN) == 0))
        return descriptor;
    int error = errno;
    close(descriptor);
    errno = error;
    return -1;
}

int local_socket_accept(int listener)
{
    rlim_t limit = descriptor_raise_limit();
    int descriptor = descriptor_move_up(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    descriptor_restore_limit(limit);
    return descriptor;
}

int local_socket_peer(int socket, struct ucred *peer)
{
    socklen_t length = sizeof *peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &length);
}

/* A message with room for one descriptor. */
struct message {
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare(struct message *message, struct shm_handshake *handshake)
{
    *message = (struct message){.part = {.iov_base = handshake, .iov_len = sizeof *handshake}};
    message->header = (struct msghdr){.msg_iov = &message->part,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
}

int local_socket_send(int socket, struct shm_handshake *handshake, int memfd)
{
    struct message message;
    prepare(&message, handshake);
    struct cmsghdr *control = CMSG_FIRSTHDR(&message.header);
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &memfd, sizeof(int));
    rlim_t limit = descriptor_raise_limit(); /* which also bounds the user's descriptors in transit */
    ssize_t length = sendmsg(socket, &message.header, MSG_NOSIGNAL);
    descriptor_restore_limit(limit);
    return (int)length;
}

/* Keeps the first descriptor that came, and closes any other. */
static int take_descriptor(struct msghdr *message)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    int descriptor = -1;
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return -1;
    for (size_t i = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); i-- > 0;) {
        if (descriptor >= 0)
            close(descriptor);
        memcpy(&descriptor, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
    }
    return descriptor;
}

int local_socket_receive(int socket, struct shm_handshake *handshake, int *memfd, bool *is_cut)
{
    struct message message;
    prepare(&message, handshake);
    rlim_t limit = descriptor_raise_limit();
    ssize_t length = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC);
    descriptor_restore_limit(limit);
    *memfd = length > 0 ? take_descriptor(&message.header) : -1;
    *is_cut = message.header.msg_flags & MSG_CTRUNC;
    return (int)length;
}
