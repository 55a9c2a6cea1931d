/* Uses up this process's memory for real: it lowers ulimit -v to what is mapped, and takes all that malloc
 * has. */
#pragma once

#include "check.h"

#include <malloc.h>
#include <sys/resource.h>

static void *ballast; /* a list, linked through the first bytes of each block */

/* Otherwise each thread maps an arena of 64 MiB at its first malloc. If that came between the measuring of
 * the address space and the setting of its limit, the process would be far above its limit. */
__attribute__((constructor)) static void use_one_arena(void)
{
    mallopt(M_ARENA_MAX, 1);
}

static inline rlim_t set_soft_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = value;
    CHECK(setrlimit(resource, &limit) == 0);
    return before;
}

/* A figure of /proc/self/status, such as "VmSize:". */
static inline rlim_t own_bytes(const char *label)
{
    char line[256];
    rlim_t bytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = 1024 * strtoul(line + strlen(label), NULL, 10);
    fclose(status);
    return bytes;
}

/* Returns the limit to restore. */
static inline rlim_t exhaust_memory(void)
{
    rlim_t before = set_soft_limit(RLIMIT_AS, own_bytes("VmSize:"));
    /* malloc keeps small free blocks apart by their size. */
    for (size_t bytes = 1 << 24; bytes >= sizeof ballast; bytes = bytes > 1024 ? bytes / 2 : bytes - 8)
        for (void **block; (block = malloc(bytes)); ballast = block)
            *block = ballast;
    return before;
}

static inline void restore_memory(rlim_t limit)
{
    set_soft_limit(RLIMIT_AS, limit);
    while (ballast) {
        void *next = *(void **)ballast;
        free(ballast);
        ballast = next;
    }
}
