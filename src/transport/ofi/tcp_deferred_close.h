/* Keeps a closed connection's socket open until the peer's host has all its bytes. To close it with unread
 * bytes would reset it, and drop those that are unacknowledged. Calls for one list come from one thread at a
 * time. */
#pragma once

struct lingering_socket;

/* Call just before the provider closes the socket. It accepts -1, for none. */
void tcp_deferred_close_add(struct lingering_socket **list, int socket);
/* Closes those that are done or have waited too long. */
void tcp_deferred_close_reap(struct lingering_socket **list);
/* Blocks until the list is empty, which takes at most a second. For a transport that is being closed. */
void tcp_deferred_close_finish(struct lingering_socket **list);
