#include "processes.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char state_of(pid_t process, pid_t thread)
{
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", (int)process, (int)thread);
    FILE *file = fopen(path, "r");
    if (!file)
        return '?';
    const char *end_of_name = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return end_of_name ? end_of_name[2] : '?';
}

bool thread_is_asleep(pid_t process, pid_t thread)
{
    return state_of(process, thread) == 'S';
}

bool process_is_stopped(pid_t process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", (int)process);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool is_stopped = true;
    for (struct dirent *entry; is_stopped && (entry = readdir(folder));)
        is_stopped = entry->d_name[0] == '.' || state_of(process, atoi(entry->d_name)) == 'T';
    closedir(folder);
    return is_stopped;
}
