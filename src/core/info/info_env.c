#include "core/info/info_env.h"

#include "core/info/info.h"
#include "core/runtime/error_detail.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct info info_environment;

void info_predefine_environment(void)
{
    object_predefine(&info_environment.object, OBJECT_INFO, MPI_INFO_ENV);
}

/* The first word is the command, and the others are joined by blanks. */
static void put_word(struct info *info, int index, const char *word)
{
    char joined[MPI_MAX_INFO_VAL + 1];
    if (index > 1 && snprintf(joined, sizeof joined, "%s %s", info_find(info, "argv"), word) > 0)
        word = joined;
    info_put(info, index ? "argv" : "command", word);
}

static void put_own_command_line(struct info *info)
{
    FILE *words = fopen("/proc/self/cmdline", "re");
    if (!words)
        return;
    char *word = NULL;
    size_t capacity = 0;
    for (int index = 0; getdelim(&word, &capacity, '\0', words) > 0; index++)
        put_word(info, index, word);
    free(word);
    fclose(words);
}

void info_describe_process(struct info *info, int argc, char **argv)
{
    if (!argv || argc <= 0)
        put_own_command_line(info);
    for (int index = 0; argv && index < argc && argv[index]; index++)
        put_word(info, index, argv[index]);
    struct utsname system;
    if (uname(&system) == 0) {
        info_put(info, "host", system.nodename);
        info_put(info, "arch", system.machine);
    }
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder))
        info_put(info, "wdir", folder);
}

int info_create_env(int argc, char **argv, struct info **info)
{
    if (argc < 0)
        return error_detail(MPI_ERR_ARG, "argc is %d", argc);
    *info = info_new();
    info_describe_process(*info, argc, argv);
    return MPI_SUCCESS;
}
