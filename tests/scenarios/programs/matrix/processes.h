/* What the kernel says of a process or a thread of this job. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False also if it has ended. */
bool thread_is_asleep(pid_t process, pid_t thread);
bool process_is_stopped(pid_t process);
