#include "base/agent_link.h"

#include "base/address_table.h"
#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

union descriptor_control {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
};

bool link_send(int link, struct link_message message, const void *payload, size_t bytes)
{
    return link_send_descriptor(link, message, payload, bytes, -1);
}

bool link_send_descriptor(int link, struct link_message message, const void *payload, size_t bytes,
                          int descriptor)
{
    struct iovec parts[] = {{&message, sizeof message}, {(void *)payload, bytes}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = bytes ? 2 : 1};
    union descriptor_control control = {0};
    if (descriptor >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    while (sendmsg(link, &packet, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

enum link_result link_receive(int link, struct link_message *message, void *payload, size_t *bytes)
{
    return link_receive_descriptor(link, message, payload, bytes, NULL);
}

enum link_result link_receive_descriptor(int link, struct link_message *message, void *payload, size_t *bytes,
                                         int *descriptor)
{
    struct iovec parts[] = {{message, sizeof *message}, {payload, bytes ? *bytes : 0}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    union descriptor_control control = {0};
    if (descriptor) {
        *descriptor = -1;
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    ssize_t length = recvmsg(link, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that closes with unread messages causes one such error, ahead of what it had sent. */
    if (length < 0 && errno == ECONNRESET)
        length = recvmsg(link, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (descriptor && length >= 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return LINK_EMPTY;
    if (length >= 0)
        errno = 0;
    if (length < (ssize_t)sizeof *message || message->type >= LINK_TYPE_COUNT ||
        message->cause >= TERMINATION_CAUSE_COUNT)
        return LINK_CLOSED;
    if (bytes)
        *bytes = (size_t)length - sizeof *message;
    return LINK_RECEIVED;
}

bool link_means_closed(int error)
{
    return error == 0 || error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

bool link_is_valid_from_rank(const struct link_message *message, size_t bytes)
{
    if (message->cause >= TERMINATION_CAUSE_COUNT || bytes > LINK_PAYLOAD_LIMIT)
        return false;
    switch (message->type) {
    case LINK_VOTE:
        return bytes == sizeof(struct link_vote);
    case LINK_PROCESS_ADDRESS:
        return bytes == sizeof(struct link_process_address);
    case LINK_LEAVING:
        return (message->cause == TERMINATION_QUIT || message->cause == TERMINATION_ABORT ||
                message->cause == TERMINATION_FATAL_ERROR) &&
               bytes % sizeof(struct link_range) == 0;
    case LINK_TERMINATED_BY_PEER:
        return bytes <= 1;
    case LINK_EVENT:
        return bytes == sizeof(struct link_event);
    case LINK_FAULT:
        return bytes == sizeof(struct link_fault);
    case LINK_REPLACE:
        return bytes > sizeof(struct link_replace) &&
               (bytes - sizeof(struct link_replace)) % sizeof(struct process_id) == 0;
    case LINK_ACCUSE:
        return message->subject.world != 0 && message->subject.rank < UINT32_MAX && bytes == 0;
    case LINK_CONNECTION:
        return message->value >= LINK_WORLD_DISCONNECTED && message->value <= LINK_WORLD_DISCONNECTING &&
               bytes == 0;
    case LINK_KEPT_MEMORY:
        return bytes == sizeof(uint32_t);
    case LINK_REVOKED:
        return bytes == sizeof(uint64_t);
    case LINK_CHECKPOINT:
    case LINK_FINALIZED:
    case LINK_INITIALIZED:
    case LINK_EXPELLED:
    case LINK_ECHO:
    case LINK_UNBLOCKED:
    case LINK_STILL_BLOCKED:
    case LINK_NO_PARENT:
    case LINK_DISCARD:
    case LINK_SPARED:
    case LINK_RESUMED:
        return bytes == 0;
    case LINK_EXPLAIN:
    case LINK_WAIT_REPORT:
    case LINK_BLOCKED:
    case LINK_SPAWN:
    case LINK_PUBLISH:
    case LINK_UNPUBLISH:
    case LINK_LOOKUP:
        return true;
    default:
        return false;
    }
}

static bool await_any(int link, struct link_message *message, void *payload, size_t *bytes, int *descriptor)
{
    enum link_result result = LINK_EMPTY;
    while (result == LINK_EMPTY) {
        poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, -1);
        result = link_receive_descriptor(link, message, payload, bytes, descriptor);
    }
    return result == LINK_RECEIVED;
}

static bool await(int link, enum link_type type, void *payload, size_t *bytes)
{
    struct link_message message;
    return await_any(link, &message, payload, bytes, NULL) && message.type == type;
}

static bool reach_agent(int link, const char *name, size_t length)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    errno = 0;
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
    errno = 0;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &agent, &bytes) == 0 && agent.uid == geteuid();
}

/* Returns 0 or a link_refusal. */
static int greet_agent(int link, const uint8_t *token, bool warns_if_over, struct link_welcome *welcome)
{
    struct link_message hello = {
        .type = LINK_HELLO, .value = LINK_VERSION, .subject.rank = warns_if_over ? LINK_WARN_IF_OVER : 0};
    struct link_message answer;
    size_t bytes = sizeof *welcome;
    if (!link_send(link, hello, token, LINK_TOKEN_BYTES) || !await_any(link, &answer, welcome, &bytes, NULL))
        return link_means_closed(errno) ? LINK_UNANSWERED : LINK_FAILED;
    if (answer.type == LINK_NOT_WELCOME)
        return answer.value == LINK_RANK_OVER ? LINK_RANK_OVER : LINK_RANK_TAKEN;
    return answer.type == LINK_WELCOME && bytes == sizeof *welcome ? 0 : LINK_UNANSWERED;
}

/* The variable is the socket's name, a colon, and the token in hexadecimal. */
int link_connect(struct link_welcome *welcome, bool warns_if_over)
{
    const char *variable = getenv(LINK_VARIABLE);
    const char *colon = variable ? strchr(variable, ':') : NULL;
    uint8_t token[LINK_TOKEN_BYTES] = {0};
    if (!colon || sodium_hex2bin(token, sizeof token, colon + 1, strlen(colon + 1), NULL, NULL, NULL) != 0)
        return LINK_UNREACHABLE;
    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0)
        return LINK_FAILED;
    int refusal;
    if (reach_agent(link, variable, (size_t)(colon - variable)))
        refusal = greet_agent(link, token, warns_if_over, welcome);
    else
        refusal = link_means_closed(errno) ? LINK_UNREACHABLE : LINK_FAILED;
    if (!refusal)
        return link;
    int error = errno;
    close(link);
    errno = error;
    return refusal;
}

bool link_vote(int link, struct link_vote *vote)
{
    size_t bytes = sizeof *vote;
    return link_send(link, (struct link_message){.type = LINK_VOTE}, vote, sizeof *vote) &&
           await(link, LINK_VOTE, vote, &bytes) && bytes == sizeof *vote;
}

const struct address_table *link_exchange(int link, const struct link_process_address *own)
{
    struct link_message answer;
    char copy[ADDRESS_TABLE_COPY_LIMIT];
    size_t bytes = sizeof copy;
    int descriptor;
    if (!link_send(link, (struct link_message){.type = LINK_PROCESS_ADDRESS}, own, sizeof *own) ||
        !await_any(link, &answer, copy, &bytes, &descriptor) || answer.type != LINK_PROCESS_ADDRESSES)
        return NULL;
    if (bytes > 0)
        return memory_copy(copy, bytes);
    if (descriptor < 0) {
        errno = answer.value ? answer.value : EMFILE;
        return NULL;
    }
    const struct address_table *table = address_table_map(descriptor);
    int error = errno;
    close(descriptor);
    errno = error;
    return table;
}
