#include "core/pmi/spawn_plan.h"

#include "base/agent_link.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void put_word(FILE *words, const char *key, const char *value)
{
    if (value)
        fprintf(words, "%s=%s%c", key, value, '\0');
}

/* mpiexec needs an absolute path, since its own working directory may be another. */
static int put_working_directory(FILE *words, const char *wanted)
{
    if (wanted && wanted[0] == '/') {
        put_word(words, "wdir", wanted);
        return MPI_SUCCESS;
    }
    char *current = getcwd(NULL, 0);
    if (!current)
        return error_detail(MPI_ERR_SPAWN, "cannot find the working folder: %s", strerror(errno));
    if (wanted)
        fprintf(words, "wdir=%s/%s%c", current, wanted, '\0');
    else
        put_word(words, "wdir", current);
    free(current);
    return MPI_SUCCESS;
}

static int put_application(FILE *words, const struct pmi_application *application, const char *parent_port)
{
    put_word(words, "program", application->program);
    for (char *const *argument = application->arguments; argument && *argument; argument++)
        put_word(words, "argument", *argument);
    fprintf(words, "count=%d%c", application->count, '\0');
    put_word(words, "env=" LINK_PARENT_VARIABLE, parent_port);
    put_word(words, "env=EXEUNT_INITIAL_ERRHANDLER", application->initial_errhandler);
    put_word(words, "host", application->hosts);
    put_word(words, "path", application->search_path);
    return put_working_directory(words, application->working_directory);
}

int spawn_plan_encode(const struct pmi_application *applications, int count, const char *parent_port,
                      struct spawn_plan *plan)
{
    FILE *words = open_memstream(&plan->words, &plan->bytes);
    if (!words)
        return MPI_ERR_NO_MEM;
    int error = MPI_SUCCESS;
    for (int index = 0; index < count && !error; index++)
        error = put_application(words, &applications[index], parent_port);
    fclose(words);
    if (error)
        free(plan->words);
    return error;
}
