/* What Linux shows about a process under /proc. Any thread may call these. Each gives 0, or an empty text,
 * for what cannot be read. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* As proc_pid_stat(5) numbers them. */
enum procfs_stat_field {
    PROCFS_STAT_PARENT = 4,
    PROCFS_STAT_THREADS = 20,
    PROCFS_STAT_START_TIME = 22,
    PROCFS_STAT_EXIT_CODE = 52
};

uint64_t procfs_stat_field(pid_t pid, enum procfs_stat_field field);
/* A decimal field of /proc/PID/status, such as "TracerPid:". */
uint64_t procfs_status_field(pid_t pid, const char *label);

/* The start of /proc/PID/task/THREAD/NAME. */
void procfs_read_thread_file(pid_t pid, pid_t thread, const char *name, char *text, size_t size);
/* One of the process's threads that has this name. */
pid_t procfs_find_thread(pid_t pid, const char *name);
/* As ps(1) shows it: 'R', 'S', 'T' and so on. */
char procfs_thread_state(pid_t pid, pid_t thread);
