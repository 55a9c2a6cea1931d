/* What libfabric's tcp provider leaves undone on its sockets. It does not hand them out, so they are found by
 * their addresses. The provider keeps them; -1 stands for none, and every function accepts it. Calls come
 * from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From now on the provider's sockets are placed as base/descriptor.h describes, and a lack of room to watch
 * one ends the process. */
void socket_intercept_calls(const void *address_in_libfabric);
/* While this is set, the provider finds none of its sockets ready on this thread, and makes no system call to
 * ask. Its epoll sets are level-triggered, so nothing is missed. It has no effect unless the query is true.
 */
void socket_skip_polling(bool skip);
bool socket_can_skip_polling(void);

/* Keeps a stranger who says nothing, or too little, from stalling the process. */
void socket_guard_listener(const void *address, size_t length);
/* Finds a connection's socket and keeps it from the process's children. */
int socket_adopt(const void *local, const void *remote, size_t length);

/* Bytes that the kernel is still trying to get to the peer's host. After this process has ended it goes on
 * trying, unless something was unread or arrives later: then it resets the connection and drops them. */
bool socket_has_unacknowledged(int socket);
bool socket_has_unread(int socket);
/* Whether a segment has ever gone missing, in either direction. */
bool socket_has_lost_segments(int socket);

enum socket_health {
    SOCKET_SETTLED,    /* all is acknowledged */
    SOCKET_SENDING,    /* or waiting for a peer that does not read */
    SOCKET_UNANSWERED, /* TCP is trying again */
};
enum socket_health socket_health(int socket);
int64_t socket_last_answer(int socket, int64_t now);

/* `watch` is an epoll descriptor. Forgetting the error that a reset leaves makes it look like an end of file,
 * which comes after the bytes that had arrived. */
void socket_watch_for_reset(int watch, int socket);
void socket_forget_resets(int watch);

/* Connections that are closed, and are kept from being reset until the peer's host has all their bytes. */
struct lingering;
/* Call just before the provider closes the socket. */
void socket_linger(struct lingering **list, int socket);
/* Lets go of those that are done or have waited too long. */
void socket_reap_lingering(struct lingering **list);

/* Up to libfabric 1.17, the provider writes to a socket for each completion, unless the last byte is unread,
 * and reads it at the next poll. That socket is moved from its new epoll set to ours. Sleepers still wake,
 * and only fi_trywait reads the byte, so a process that polls is spared both calls. */
bool socket_move_signal(int from, int to);
