#include "launcher/front/where_socket.h"

#include "base/procfs.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

socklen_t where_socket_address(pid_t mpiexec, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    /* Containers that share a network can each have an mpiexec with this pid. */
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "exeunt-where-%d-%" PRIu64,
                          (int)mpiexec, procfs_stat_field(mpiexec, PROCFS_STAT_START_TIME));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}
