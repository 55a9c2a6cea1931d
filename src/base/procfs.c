#include "base/procfs.h"

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_file_of(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return fopen(path, "re");
}

uint64_t procfs_stat_field(pid_t pid, enum procfs_stat_field field)
{
    FILE *file = open_file_of(pid, "stat");
    if (!file)
        return 0;
    char text[2048];
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    /* The second field is the program's name in parentheses, and may hold any character. */
    const char *position = strrchr(text, ')');
    for (int number = 2; position && number < (int)field; number++)
        position = strchr(position + 1, ' ');
    return position ? strtoull(position, NULL, 10) : 0;
}

uint64_t procfs_status_field(pid_t pid, const char *label)
{
    FILE *file = open_file_of(pid, "status");
    if (!file)
        return 0;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, label, strlen(label)) == 0;
    fclose(file);
    return found ? strtoull(line + strlen(label), NULL, 10) : 0;
}

void procfs_read_thread_file(pid_t pid, pid_t thread, const char *name, char *text, size_t size)
{
    char path[40];
    snprintf(path, sizeof path, "task/%d/%s", (int)thread, name);
    FILE *file = open_file_of(pid, path);
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

pid_t procfs_find_thread(pid_t pid, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *threads = opendir(path);
    if (!threads)
        return 0;
    pid_t found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        char text[32];
        procfs_read_thread_file(pid, thread, "comm", text, sizeof text);
        text[strcspn(text, "\n")] = '\0';
        if (strcmp(text, name) == 0)
            found = thread;
    }
    closedir(threads);
    return found;
}

char procfs_thread_state(pid_t pid, pid_t thread)
{
    char text[128];
    procfs_read_thread_file(pid, thread, "stat", text, sizeof text);
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1])
        return 0;
    return name_end[2];
}
