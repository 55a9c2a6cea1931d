#include "base/process_activity.h"

#include "base/procfs.h"

#include <dirent.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* The kernel numbers a process's timers from 0. So many are tried where it does not list them. */
enum { UNLISTED_TIMER_IDS = 1024 };
enum { LINE_BYTES = 256 };

static bool is_posix_timer_set(long id)
{
    struct itimerspec setting;
    if (syscall(SYS_timer_gettime, id, &setting) != 0)
        return false;
    return setting.it_value.tv_sec || setting.it_value.tv_nsec;
}

static bool has_pending_posix_timer(void)
{
    static const char label[] = "ID:";
    bool is_pending = false;
    FILE *file = fopen("/proc/self/timers", "re");
    if (!file) {
        for (long id = 0; id < UNLISTED_TIMER_IDS && !is_pending; id++)
            is_pending = is_posix_timer_set(id);
        return is_pending;
    }
    char line[LINE_BYTES];
    while (!is_pending && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            is_pending = is_posix_timer_set(strtol(line + strlen(label), NULL, 10));
    fclose(file);
    return is_pending;
}

static bool is_interval_timer_set(int which)
{
    struct itimerval setting;
    return getitimer(which, &setting) != 0 || timerisset(&setting.it_value);
}

bool process_has_pending_timer(void)
{
    return is_interval_timer_set(ITIMER_REAL) || is_interval_timer_set(ITIMER_VIRTUAL) ||
           is_interval_timer_set(ITIMER_PROF) || has_pending_posix_timer();
}

bool process_is_debugged(void)
{
    return procfs_status_field(getpid(), "TracerPid:") != 0;
}

static bool read_line_of(pid_t thread, const char *name, char line[LINE_BYTES])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", (int)thread, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool has_line = fgets(line, LINE_BYTES, file) != NULL;
    fclose(file);
    return has_line;
}

/* Not those that run the application's handlers. */
static bool is_library_thread(pid_t thread)
{
    char name[LINE_BYTES];
    return read_line_of(thread, "comm", name) &&
           (strcmp(name, "exeunt-service\n") == 0 || strcmp(name, "exeunt-progress\n") == 0);
}

/* The file has the number and the arguments of the system call in which the thread sleeps, or "running". */
static bool is_parked(pid_t thread)
{
    enum { NUMBER, ADDRESS, OPERATION, VALUE, TIMEOUT, FIELD_COUNT };
    char line[LINE_BYTES];
    if (!read_line_of(thread, "syscall", line))
        return false;
    uint64_t fields[FIELD_COUNT];
    char *position = line;
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = strtoull(position, &position, 0);
    int command = (int)fields[OPERATION] & FUTEX_CMD_MASK;
    if (fields[NUMBER] != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET))
        return false;
    /* Another process can wake a futex that is not private. But pthread_join waits on such a one too, whose
     * value is the id of the thread. */
    bool is_private = fields[OPERATION] & FUTEX_PRIVATE_FLAG;
    bool is_join = !is_private && read_line_of((pid_t)fields[VALUE], "comm", line);
    return !fields[TIMEOUT] && (is_private || is_join);
}

bool process_threads_are_parked(bool (*is_exempt)(pid_t thread), uint64_t *switch_count)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    bool are_parked = true;
    *switch_count = 0;
    for (const struct dirent *entry = readdir(threads); entry && are_parked; entry = readdir(threads)) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!thread || is_exempt(thread) || is_library_thread(thread))
            continue;
        are_parked = is_parked(thread);
        /* A thread that has run since the last call, and sleeps again, has added one. */
        *switch_count += procfs_status_field(thread, "voluntary_ctxt_switches:");
    }
    closedir(threads);
    return are_parked;
}
