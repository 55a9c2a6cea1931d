/* The control plane's datagrams in a deterministic run. They go through mailboxes, since the kernel may
 * deliver even on loopback after the sender has gone on. Call with the turn (turn.h). */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Returns a descriptor that is readable while a datagram has arrived, or -1 with errno set. */
int datagrams_open(uint16_t *port);
/* One to a process that has exited is lost. */
void datagrams_send(uint16_t port, const void *datagram, size_t bytes);
/* As recvmsg on a socket that does not block. */
ssize_t datagrams_receive(const struct iovec *parts, size_t part_count, uint16_t *sender_port);
