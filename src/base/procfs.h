/* Numbers that Linux shows about a process under /proc. Any thread may call these. Each returns 0 if the
 * number cannot be read. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* As proc_pid_stat(5) numbers them. */
enum procfs_stat_field { PROCFS_STAT_START_TIME = 22, PROCFS_STAT_EXIT_CODE = 52 };

uint64_t procfs_stat_field(pid_t pid, enum procfs_stat_field field);
/* A decimal field of /proc/PID/status, such as "TracerPid:". */
uint64_t procfs_status_field(pid_t pid, const char *label);
