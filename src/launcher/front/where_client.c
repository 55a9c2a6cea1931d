#include "launcher/front/where_client.h"

#include "base/procfs.h"
#include "base/termination.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/common/fatal_error.h"
#include "launcher/front/where_socket.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STOP_CHECK_MILLISECONDS = 1000, READ_BYTES = 4096 };

static int connect_to(pid_t mpiexec)
{
    if (kill(mpiexec, 0) != 0 && errno == ESRCH)
        startup_error(STATUS_USAGE, "there is no process %d on this host", mpiexec);
    struct sockaddr_un address;
    socklen_t length = where_socket_address(mpiexec, &address);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot open a socket");
    bool is_connected = connect(descriptor, (struct sockaddr *)&address, length) == 0;
    if (!is_connected && errno != ECONNREFUSED)
        startup_error(EXIT_FAILURE, "cannot connect to process %d: %m", mpiexec);
    /* Anyone may take a name in the abstract namespace. */
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (!is_connected || getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0 ||
        peer.pid != mpiexec)
        startup_error(STATUS_USAGE, "process %d is not the mpiexec of a running job", mpiexec);
    if (peer.uid != geteuid())
        startup_error(EXIT_FAILURE, "the job of process %d belongs to another user", mpiexec);
    return descriptor;
}

/* A running mpiexec always answers, since it has time limits for its ranks and agents. */
static void await_bytes(int descriptor, pid_t mpiexec)
{
    while (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, STOP_CHECK_MILLISECONDS) <= 0)
        if (procfs_thread_state(mpiexec, mpiexec) == 'T')
            startup_error(EXIT_FAILURE, "process %d is stopped, and cannot answer", mpiexec);
}

void where_client_run(pid_t mpiexec)
{
    int descriptor = connect_to(mpiexec);
    static struct byte_buffer answer;
    while (!answer.length || answer.data[answer.length - 1] != '\0') {
        await_bytes(descriptor, mpiexec);
        ssize_t length = read(descriptor, byte_buffer_reserve(&answer, READ_BYTES), READ_BYTES);
        if (length <= 0)
            startup_error(EXIT_FAILURE, "the job of process %d has ended before it could answer", mpiexec);
        answer.length += (size_t)length;
    }
    close(descriptor);
    if (fputs(answer.data, stdout) == EOF || fflush(stdout) != 0)
        startup_error(EXIT_FAILURE, "cannot write the answer: %m");
    byte_buffer_clear(&answer);
}
