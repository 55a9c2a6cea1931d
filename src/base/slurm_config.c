/* slurm.conf is read here, since `scontrol show config` would ask the controller at every start of a job, and
 * under srun once for each rank. */
#include "base/slurm_config.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
enum {
    DEFAULT_KILL_WAIT = 30,
    MIN_KILL_WAIT = 5, /* slurmd waits this long even if KillWait is less */
    MAX_KILL_WAIT = 65533,
    MAX_INCLUDE_DEPTH = 8,
};

bool slurm_is_present(void)
{
    return getenv("SLURM_JOB_ID") != NULL;
}

static bool read_file(const char *path, int depth, int *kill_wait);

/* A relative name is in the folder of the file that includes it. */
static void read_included_file(const char *parent, const char *name, int depth, int *kill_wait)
{
    const char *slash = strrchr(parent, '/');
    int folder_length = name[0] != '/' && slash ? (int)(slash + 1 - parent) : 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", folder_length, parent, name);
    if (depth < MAX_INCLUDE_DEPTH)
        read_file(path, depth + 1, kill_wait);
}

static void read_line(char *line, const char *path, int depth, int *kill_wait)
{
    line[strcspn(line, "#")] = '\0';
    char *rest = NULL;
    const char *key = strtok_r(line, BLANKS "=", &rest);
    const char *value = key ? strtok_r(NULL, BLANKS "=", &rest) : NULL;
    if (!value)
        return;
    if (strcasecmp(key, "Include") == 0) {
        read_included_file(path, value, depth, kill_wait);
    } else if (strcasecmp(key, "KillWait") == 0) {
        long seconds = strtol(value, NULL, 10);
        if (seconds >= 0 && seconds <= MAX_KILL_WAIT)
            *kill_wait = (int)seconds;
    }
}

static bool read_file(const char *path, int depth, int *kill_wait)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) >= 0;)
        read_line(line, path, depth, kill_wait);
    free(line);
    fclose(file);
    return true;
}

static bool read_configuration(int *kill_wait)
{
    /* slurmd sets the variable for what it starts. The last file is its copy in a configless cluster. */
    const char *path = getenv("SLURM_CONF");
    if (path)
        return read_file(path, 0, kill_wait);
    return read_file("/etc/slurm/slurm.conf", 0, kill_wait) ||
           read_file("/run/slurm/conf/slurm.conf", 0, kill_wait);
}

int slurm_kill_wait(void)
{
    int kill_wait = DEFAULT_KILL_WAIT;
    if (!slurm_is_present() || !read_configuration(&kill_wait))
        return 0;
    return kill_wait > MIN_KILL_WAIT ? kill_wait : MIN_KILL_WAIT;
}
