/* Signals between the processes of a deterministic run. One that is killed has exited when the sender goes
 * on. One that is stopped only gets no turn. Any other signal is handled in its receiver's next turn. See
 * redirect.h. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool redirect_signals(const void *address);

/* These are for the application's calls too. */
int scheduled_kill(pid_t target, int signal);
int scheduled_raise(int signal);

int scheduled_pidfd_signal(int pidfd, int signal);
/* False in a run that is not deterministic. */
bool scheduled_is_stopped(pid_t pid);
