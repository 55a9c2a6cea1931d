#include "core/pmi/rank_ancestor.h"

#include "base/procfs.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool was_started_with(pid_t pid, const char *variable, const char *value)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/environ", (int)pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return true; /* a rank that is not dumpable; a launcher below a rank is the rarer case */
    size_t length = strlen(variable), room = 0;
    char *entry = NULL;
    bool found = false;
    while (!found && getdelim(&entry, &room, '\0', file) > 0)
        found = strncmp(entry, variable, length) == 0 && entry[length] == '=' &&
                strcmp(entry + length + 1, value) == 0;
    free(entry);
    fclose(file);
    return found;
}

bool rank_ancestor_has_same(const char *variable)
{
    const char *value = getenv(variable);
    for (pid_t pid = getppid(); value && pid > 0; pid = (pid_t)procfs_stat_field(pid, PROCFS_STAT_PARENT))
        if (procfs_find_thread(pid, SERVICE_THREAD_NAME))
            return was_started_with(pid, variable, value);
    return false;
}
