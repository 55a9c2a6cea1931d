/* Whether a process of this host is writing a core file. That can take minutes, in which none of its threads
 * runs and its parent is not notified; SIGKILL would cut the file short. Any thread may call this. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* If it is, `*signal` is the signal that it dies of, or 0 where the kernel does not show that. */
bool core_dump_is_running(pid_t pid, int *signal);
