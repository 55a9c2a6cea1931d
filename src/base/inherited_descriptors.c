#include "base/inherited_descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of Linux 5.9. Old headers lack it, and it is the same on every processor. */
enum { SYSCALL_CLOSE_RANGE = 436 };

/* False if /proc cannot be read. opendir would allocate memory. */
static bool close_listed(int first)
{
    close(first); /* in case the table is full */
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    alignas(struct dirent64) char entries[4096];
    long bytes;
    while ((bytes = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            long descriptor = entry->d_name[0] == '.' ? -1 : strtol(entry->d_name, NULL, 10);
            if (descriptor >= first && descriptor != folder)
                close((int)descriptor);
            at += entry->d_reclen;
        }
    }
    close(folder);
    return bytes == 0;
}

void inherited_descriptors_close(int first)
{
    if (syscall(SYSCALL_CLOSE_RANGE, first, ~0U, 0) == 0 || close_listed(first))
        return;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t descriptor = (rlim_t)first; descriptor < limit.rlim_max; descriptor++)
        close((int)descriptor);
}
