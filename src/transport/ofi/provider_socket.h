/* What libfabric's tcp provider leaves undone on its sockets. It does not hand them out, so they are found by
 * their addresses. The provider keeps them; -1 stands for none, and every function accepts it. Calls come
 * from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Keeps a client that sends nothing, or too little, from stalling the process. */
void socket_guard_listener(const void *address, size_t length);
/* Finds a connection's socket and keeps it from the process's children. */
int socket_adopt(const void *local, const void *remote, size_t length);

/* `watch` is an epoll descriptor. Forgetting the error that a reset leaves makes it look like an end of file,
 * which comes after the bytes that had arrived. */
void socket_watch_for_reset(int watch, int socket);
void socket_forget_resets(int watch);

/* Up to libfabric 1.17, the provider writes to a socket for each completion, unless the last byte is unread,
 * and reads it at the next poll. That socket is moved from its new epoll set to ours. Sleepers still wake,
 * and only fi_trywait reads the byte, so a process that polls is spared both calls. */
bool socket_move_signal(int from, int to);
