#include "core/pmi/rank_ancestor.h"

#include "base/procfs.h"
#include "ft/service/event_loop.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_service_thread(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(threads));) {
        char name[32];
        procfs_read_thread_file(pid, (pid_t)strtol(entry->d_name, NULL, 10), "comm", name, sizeof name);
        found = strcmp(name, SERVICE_THREAD_NAME "\n") == 0;
    }
    closedir(threads);
    return found;
}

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
        if (has_service_thread(pid))
            return was_started_with(pid, variable, value);
    return false;
}
