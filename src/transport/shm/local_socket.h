/* Unix sockets that do not block, and take none of the program's descriptors (descriptor_limit.h). A function
 * that returns an int gives -1 and sets errno if it fails. Any thread may call these. */
#pragma once

#include "transport/shm/handshake.h"

#include <sys/types.h>

int local_socket_open(int type);
/* A listener is listening. */
int local_socket_bind(const struct shm_address *address, enum shm_socket socket);
int local_socket_accept(int listener);
/* The peer's user, and its process id as this process's namespace numbers it, or 0. */
int local_socket_peer(int socket, struct ucred *peer);

int local_socket_send(int socket, struct shm_handshake *handshake, int memfd);
/* Returns how many bytes came. `*memfd` is the descriptor that came with them, or -1. `*is_cut` tells that
 * the kernel has dropped one. */
int local_socket_receive(int socket, struct shm_handshake *handshake, int *memfd, bool *is_cut);
