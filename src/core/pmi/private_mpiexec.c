#include "core/pmi/private_mpiexec.h"

#include "base/resource_limit.h"
#include "core/pmi/spawn_plan.h"
#include "core/runtime/error_detail.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <mpi.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void locate_mpiexec(char program[PATH_MAX])
{
    static const char in_this_library;
    Dl_info library;
    const char *slash = dladdr(&in_this_library, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (slash)
        snprintf(program, PATH_MAX, "%.*s/../bin/mpiexec", (int)(slash - library.dli_fname),
                 library.dli_fname);
    else
        snprintf(program, PATH_MAX, "./../bin/mpiexec");
}

/* The plan holds the port, which is a secret, so it goes through standard input and not the command line. */
static int run_mpiexec(const struct spawn_plan *plan, pid_t *pid)
{
    int input = memfd_create("plan", MFD_CLOEXEC);
    if (input < 0 || pwrite(input, plan->words, plan->bytes, 0) != (ssize_t)plan->bytes) {
        struct limit_text cause = limit_explain(errno, LIMIT_FILE_SIZE, plan->bytes);
        if (input >= 0)
            close(input);
        return error_detail(MPI_ERR_SPAWN, "cannot pass the commands to mpiexec: %s", cause.text);
    }
    char program[PATH_MAX];
    locate_mpiexec(program);
    char option[48];
    snprintf(option, sizeof option, "--plan-on-input=%d", (int)getpid());
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int error = posix_spawn(pid, program, &actions, NULL, (char *[]){program, option, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    if (error)
        return error_detail(MPI_ERR_SPAWN, "cannot run %.300s: %s", program,
                            limit_explain(error, LIMIT_TASK, 0).text);
    return MPI_SUCCESS;
}

int private_mpiexec_spawn(const struct pmi_application *applications, int count, const char *parent_port,
                          struct pmi_spawned *spawned)
{
    struct spawn_plan plan;
    int error = spawn_plan_encode(applications, count, parent_port, &plan);
    if (error)
        return error;
    error = run_mpiexec(&plan, &spawned->launcher_pid);
    free(plan.words);
    return error;
}
