#include "core/pmi/host_leader.h"

#include "base/agent_link.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/pmi/launch_info.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A socket's queue may have room for only 128 connections. The ranks beyond get another leader. */
enum { MAX_LEADERS = 8 };

static int listener = -1;
static int leader = -1;
static int *followers;
static size_t follower_count;

static void close_if_open(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

/* Anyone may take an abstract name, or connect to it. */
static bool is_of_this_user(int connection)
{
    struct ucred peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static bool lead_or_follow(int number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "exeunt-leader-%" PRIx64 "-%d",
                          launch_info->self.world, number);
    socklen_t bytes = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return false;
    if (bind(descriptor, (struct sockaddr *)&address, bytes) == 0) {
        if (listen(descriptor, INT_MAX) == 0)
            listener = descriptor;
    } else if (connect(descriptor, (struct sockaddr *)&address, bytes) == 0 && is_of_this_user(descriptor)) {
        leader = descriptor;
    }
    bool has_joined = listener >= 0 || leader >= 0;
    if (!has_joined)
        close(descriptor);
    return has_joined;
}

void host_leader_join(void)
{
    for (int number = 0; number < MAX_LEADERS; number++)
        if (lead_or_follow(number))
            return;
}

static bool await_leader(void)
{
    bool has_limit = settings.launch_timeout / MILLISECOND < INT_MAX;
    int milliseconds = has_limit ? (int)(settings.launch_timeout / MILLISECOND) : -1;
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = leader, .events = POLLIN}, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

bool host_leader_receive(void *result, size_t bytes, int *descriptor)
{
    struct link_message unused;
    if (leader >= 0 && await_leader() &&
        link_receive_descriptor(leader, &unused, result, &bytes, descriptor) == LINK_RECEIVED)
        return true;
    close_if_open(&leader);
    return false;
}

/* Since the barrier they are all in the queue. Closing it releases those that cannot be accepted. */
static void accept_followers(void)
{
    for (int follower; (follower = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        if (!is_of_this_user(follower)) {
            close(follower);
            continue;
        }
        followers = memory_resize(followers, follower_count + 1, sizeof *followers);
        followers[follower_count++] = follower;
    }
    close_if_open(&listener);
}

void host_leader_send(const void *result, size_t bytes, int descriptor)
{
    if (listener >= 0)
        accept_followers();
    for (size_t i = 0; i < follower_count; i++)
        if (followers[i] >= 0 &&
            !link_send_descriptor(followers[i], (struct link_message){0}, result, bytes, descriptor))
            close_if_open(&followers[i]);
}

void host_leader_leave(void)
{
    close_if_open(&listener);
    close_if_open(&leader);
    for (size_t i = 0; i < follower_count; i++)
        close_if_open(&followers[i]);
    free(followers);
    followers = NULL;
    follower_count = 0;
}
