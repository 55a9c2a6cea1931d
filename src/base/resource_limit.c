#include "base/resource_limit.h"

#include "base/compiler.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* To grow its heap, malloc asks the kernel for up to this much more than its caller asked for. */
enum { MALLOC_STEP = 1024 * 1024 };

/* Appends the words in parentheses. Returns true, which is what the name_ functions return for a limit named.
 */
static PRINTF_LIKE(2) bool append(struct limit_text *result, const char *format, ...)
{
    char words[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    size_t used = strlen(result->text);
    snprintf(result->text + used, sizeof result->text - used, " (%s)", words);
    return true;
}

/* Without stdio, which allocates. A file that cannot be read is empty. */
static void read_start_of(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    ssize_t length = read(descriptor, text, size - 1);
    if (length > 0)
        text[length] = '\0';
    close(descriptor);
}

/* The number that follows the label in a file of /proc or /sys, or 0 if there is none. */
static uint64_t read_number(const char *path, const char *label)
{
    char text[4096];
    read_start_of(path, text, sizeof text);
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t own_bytes(const char *label)
{
    return read_number("/proc/self/status", label) * 1024;
}

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return limit.rlim_cur;
}

static bool exceeds(uint64_t used, uint64_t wanted, uint64_t limit)
{
    return limit != UINT64_MAX && (used > limit || wanted > limit - used);
}

static uint64_t count_mappings(void)
{
    int descriptor = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    uint64_t lines = 0;
    char text[4096];
    for (ssize_t length; (length = read(descriptor, text, sizeof text)) > 0;)
        for (ssize_t i = 0; i < length; i++)
            if (text[i] == '\n')
                lines++;
    close(descriptor);
    return lines;
}

static bool name_locked_memory_limit(struct limit_text *result, uint64_t bytes)
{
    uint64_t limit = soft_limit(RLIMIT_MEMLOCK);
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (exceeds(own_bytes("\nVmLck:") + own_bytes("\nVmPin:"), bytes > page ? bytes : page, limit))
        return append(result, "the limit on locked memory, ulimit -l, is %" PRIu64 " KiB", limit / 1024);
    return false;
}

/* After mlockall(MCL_FUTURE) every mapping is locked. Only mmap tells that case apart, by EAGAIN. */
static bool cannot_lock_mapping(uint64_t bytes)
{
    void *trial = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return errno == EAGAIN;
    munmap(trial, bytes);
    return false;
}

static bool name_memory_limit(struct limit_text *result, uint64_t bytes)
{
    if (cannot_lock_mapping(bytes + MALLOC_STEP))
        return name_locked_memory_limit(result, bytes + MALLOC_STEP);
    uint64_t limit = soft_limit(RLIMIT_AS);
    if (exceeds(own_bytes("\nVmSize:") + MALLOC_STEP, bytes, limit))
        return append(result, "the limit on address space, ulimit -v, is %" PRIu64 " KiB", limit / 1024);
    limit = soft_limit(RLIMIT_DATA);
    if (exceeds(own_bytes("\nVmData:") + MALLOC_STEP, bytes, limit))
        return append(result, "the limit on data, ulimit -d, is %" PRIu64 " KiB", limit / 1024);
    limit = read_number("/proc/sys/vm/max_map_count", "");
    if (limit > 0 && count_mappings() >= limit)
        return append(result, "the limit on mappings, sysctl vm.max_map_count, is %" PRIu64, limit);
    return false;
}

/* The kernel counts the threads of all processes with the same real user. */
static uint64_t count_tasks_of_user(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    uint64_t tasks = 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        if (entry->d_name[0] < '0' || entry->d_name[0] > '9')
            continue;
        char path[NAME_MAX + sizeof "/proc//status"];
        snprintf(path, sizeof path, "/proc/%s/status", entry->d_name);
        if (read_number(path, "\nUid:") == getuid())
            tasks += read_number(path, "\nThreads:");
    }
    closedir(processes);
    return tasks;
}

/* Containers and batch systems limit tasks through the process's control group, or through one above it. */
static bool name_control_group_limit(struct limit_text *result)
{
    char groups[1024];
    read_start_of("/proc/self/cgroup", groups, sizeof groups);
    char *group = strstr(groups, "0::");
    if (!group)
        return false;
    group += strlen("0::");
    group[strcspn(group, "\n")] = '\0';
    for (;;) {
        char path[sizeof groups + 64];
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/pids.max", group);
        uint64_t limit = read_number(path, "");
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/pids.current", group);
        if (limit > 0 && read_number(path, "") >= limit)
            return append(result, "the control group's limit on processes and threads, pids.max, is %" PRIu64,
                          limit);
        char *last_slash = strrchr(group, '/');
        if (!last_slash)
            return false;
        *last_slash = '\0';
    }
}

static bool name_task_limit(struct limit_text *result)
{
    if (name_control_group_limit(result))
        return true;
    uint64_t limit = soft_limit(RLIMIT_NPROC);
    if (limit != UINT64_MAX && count_tasks_of_user() >= limit)
        return append(result, "the limit on processes and threads, ulimit -u, is %" PRIu64, limit);
    return false;
}

/* File systems have a largest size too, and report it with the same errno value. */
static bool name_file_size_limit(struct limit_text *result, uint64_t bytes)
{
    uint64_t limit = soft_limit(RLIMIT_FSIZE);
    if (limit != UINT64_MAX && (bytes == 0 || bytes > limit))
        return append(result, "the limit on file size, ulimit -f, is %" PRIu64 " bytes", limit);
    return false;
}

static bool name_limit(struct limit_text *result, int error, enum limit_request request, uint64_t bytes)
{
    bool locking = request == LIMIT_LOCKED_MEMORY;
    switch (error) {
    case EMFILE:
        return append(result, "the limit on descriptors, ulimit -n, is %" PRIu64, soft_limit(RLIMIT_NOFILE));
    case ENFILE:
        return append(result, "the system's limit on open files, sysctl fs.file-max, is reached");
    case EFBIG:
        return name_file_size_limit(result, request == LIMIT_FILE_SIZE ? bytes : 0);
    case EPERM:
        return locking && soft_limit(RLIMIT_MEMLOCK) == 0 && name_locked_memory_limit(result, bytes);
    case ENOMEM:
        if (locking && name_locked_memory_limit(result, bytes))
            return true;
        return name_memory_limit(result, bytes);
    case EAGAIN:
        /* pthread_create also gives EAGAIN when it cannot map the stack. */
        if (request == LIMIT_TASK)
            return name_task_limit(result) || (bytes > 0 && name_memory_limit(result, bytes));
        return (locking || request == LIMIT_MEMORY) && name_locked_memory_limit(result, bytes);
    default:
        return false;
    }
}

struct limit_text limit_explain(int error, enum limit_request request, uint64_t bytes)
{
    int errno_before = errno;
    struct limit_text result;
    char unknown[64];
    snprintf(result.text, sizeof result.text, "%s", strerror_r(error, unknown, sizeof unknown));
    name_limit(&result, error, request, bytes);
    errno = errno_before;
    return result;
}
