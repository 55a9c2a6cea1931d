#include "base/link.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool link_send(int link, struct link_message message, const void *payload, size_t bytes)
{
    struct iovec parts[] = {{&message, sizeof message}, {(void *)payload, bytes}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = bytes ? 2 : 1};
    while (sendmsg(link, &packet, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

enum link_result link_receive(int link, struct link_message *message, void *payload, size_t *bytes)
{
    struct iovec parts[] = {{message, sizeof *message}, {payload, bytes ? *bytes : 0}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    ssize_t length = recvmsg(link, &packet, MSG_DONTWAIT);
    /* A peer that closes with unread messages causes one such error, ahead of what it had sent. */
    if (length < 0 && errno == ECONNRESET)
        length = recvmsg(link, &packet, MSG_DONTWAIT);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return LINK_EMPTY;
    if (length < (ssize_t)sizeof *message || message->type >= LINK_TYPE_COUNT ||
        message->cause >= LINK_CAUSE_COUNT)
        return LINK_CLOSED;
    if (bytes)
        *bytes = (size_t)length - sizeof *message;
    return LINK_RECEIVED;
}

static bool await(int link, enum link_type type, void *payload, size_t *bytes)
{
    struct link_message message;
    enum link_result result = LINK_EMPTY;
    while (result == LINK_EMPTY) {
        poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, -1);
        result = link_receive(link, &message, payload, bytes);
    }
    return result == LINK_RECEIVED && message.type == type;
}

static bool reach_agent(int link, const char *name, size_t length)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (length >= sizeof address.sun_path)
        return false;
    memcpy(address.sun_path + 1, name, length);
    socklen_t address_bytes = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    while (connect(link, (struct sockaddr *)&address, address_bytes) != 0)
        if (errno != EINTR)
            return false;
    /* Anyone may take over the name of an agent that has gone. */
    struct ucred agent;
    socklen_t bytes = sizeof agent;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &agent, &bytes) == 0 && agent.uid == geteuid();
}

/* The variable is the socket's name, a colon, and the token in hexadecimal. */
int link_connect(struct link_welcome *welcome)
{
    const char *variable = getenv(LINK_VARIABLE);
    if (!variable || !variable[0])
        return LINK_ABSENT;
    const char *colon = strchr(variable, ':');
    uint8_t token[LINK_TOKEN_BYTES] = {0};
    if (!colon || sodium_hex2bin(token, sizeof token, colon + 1, strlen(colon + 1), NULL, NULL, NULL) != 0)
        return LINK_REFUSED;
    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0)
        return LINK_REFUSED;
    size_t bytes = sizeof *welcome;
    if (reach_agent(link, variable, (size_t)(colon - variable)) &&
        link_send(link, (struct link_message){.type = LINK_HELLO, .value = LINK_VERSION}, token,
                  sizeof token) &&
        await(link, LINK_WELCOME, welcome, &bytes) && bytes == sizeof *welcome)
        return link;
    close(link);
    return LINK_REFUSED;
}

bool link_exchange(int link, const struct link_card *own, struct link_card *all, size_t size)
{
    if (!link_send(link, (struct link_message){.type = LINK_CARD}, own, sizeof *own))
        return false;
    for (size_t done = 0; done < size;) {
        size_t bytes = (size - done) * sizeof *all;
        if (!await(link, LINK_CARDS, all + done, &bytes))
            return false;
        done += bytes / sizeof *all;
    }
    return true;
}
