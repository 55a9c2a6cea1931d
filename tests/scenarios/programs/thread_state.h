/* What the kernel says that a thread is doing. */
#pragma once

#include <stdio.h>

/* 'R' if it runs or is preempted, 'S' if it is blocked, 'T' if it is stopped, and 0 if there is none. The id
 * of a process is that of its main thread. */
static inline char thread_state(long id)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/stat", id, id);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    if (fscanf(file, "%*s %*s %c", &state) != 1)
        state = 0;
    fclose(file);
    return state;
}
