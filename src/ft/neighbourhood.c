#include "ft/neighbourhood.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 if it cannot be read. */
static uint64_t start_time_of(int64_t pid)
{
    enum { FIELDS_AFTER_NAME = 20 };
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    const char *field = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

void neighbourhood_describe(struct member *self)
{
    struct stat space;
    self->pid = getpid();
    self->started = start_time_of(self->pid);
    self->pid_space = self->started && stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
}

bool neighbourhood_is_shared(const struct member *self, const struct member *other)
{
    return self->pid_space && self->host == other->host && self->pid_space == other->pid_space;
}

int neighbourhood_open(const struct member *member)
{
    int descriptor = pidfd_open((pid_t)member->pid, 0);
    if (descriptor < 0 || start_time_of(member->pid) == member->started)
        return descriptor;
    close(descriptor);
    errno = ESRCH;
    return -1;
}

void neighbourhood_signal(const struct member *member, int signal)
{
    int descriptor = neighbourhood_open(member);
    if (descriptor < 0)
        return;
    pidfd_send_signal(descriptor, signal, NULL, 0);
    close(descriptor);
}
