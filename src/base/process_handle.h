/* A descriptor for any process, which becomes readable when the process has exited. It is a pidfd where Linux
 * has them (5.3). Elsewhere it is a socket, whose other end a thread closes once /proc shows the exit, which
 * is up to 25 ms late. Any thread may call these. */
#pragma once

#include <sys/types.h>

/* Old headers lack them. They are the same on every processor. */
enum { SYSCALL_PIDFD_SEND_SIGNAL = 424, SYSCALL_PIDFD_OPEN = 434 };

/* The caller closes it. Returns -1 with errno set, which is ESRCH if there is no such process. */
int process_handle_open(pid_t pid);

/* Does nothing if the handle is readable, so it does not reach a later process with the same pid. */
void process_handle_signal(int handle, int signal);
