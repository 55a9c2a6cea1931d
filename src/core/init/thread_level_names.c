#include "core/init/thread_level_names.h"

#include "base/compiler.h"

#include <mpi.h>
#include <string.h>

static const struct {
    int level;
    const char *name;
} levels[] = {
    {.level = MPI_THREAD_SINGLE, .name = "MPI_THREAD_SINGLE"},
    {.level = MPI_THREAD_FUNNELED, .name = "MPI_THREAD_FUNNELED"},
    {.level = MPI_THREAD_SERIALIZED, .name = "MPI_THREAD_SERIALIZED"},
    {.level = MPI_THREAD_MULTIPLE, .name = "MPI_THREAD_MULTIPLE"},
};

const char *thread_level_name(int level)
{
    for (size_t i = 0; i < array_length(levels); i++)
        if (levels[i].level == level)
            return levels[i].name;
    return NULL;
}

bool thread_level_is_name(const char *name)
{
    for (size_t i = 0; i < array_length(levels); i++)
        if (strcmp(levels[i].name, name) == 0)
            return true;
    return false;
}
