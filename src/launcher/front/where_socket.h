/* What `mpiexec --where` and a running mpiexec agree on. The latter listens on a stream socket in the
 * abstract namespace. To connect is to ask. The answer is lines of text and then a NUL. Each side checks the
 * other's user. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

/* Returns the length of the address. */
socklen_t where_socket_address(pid_t mpiexec, struct sockaddr_un *address);
