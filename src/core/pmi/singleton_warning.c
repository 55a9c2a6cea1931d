#include "core/pmi/singleton_warning.h"

#include "base/compiler.h"
#include "base/settings.h"
#include "core/pmi/pmi.h"
#include "core/pmi/rank_ancestor.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define USE_MPIEXEC "start it with Exeunt's mpiexec"

/* The variables in which launchers count their processes. The first that is set decides, so a launcher comes
 * before those that it may run under. */
static const struct count_variable {
    const char *name;
    const char *advice;
} count_variables[] = {
    {"EXEUNT_SIZE", "let EXEUNT_LINK reach it from mpiexec"},
    {"PMI_SIZE", USE_MPIEXEC ", or as the first MPI program of its rank, with the descriptor PMI_FD open"},
    {"OMPI_COMM_WORLD_SIZE", USE_MPIEXEC ", or let the PMIX_ variables reach it"},
    {"MV2_COMM_WORLD_SIZE", USE_MPIEXEC},
    {"MPI_LOCALNRANKS", USE_MPIEXEC ", or with Hydra but without -pmi-port"},
    {"PALS_LOCAL_SIZE", USE_MPIEXEC},
    /* Unlike SLURM_NTASKS, a batch script does not have it. */
    {"SLURM_STEP_NUM_TASKS", USE_MPIEXEC ", srun --mpi=pmix or srun --mpi=pmi2"},
};

static const struct count_variable *find_count_variable(void)
{
    for (size_t i = 0; i < array_length(count_variables); i++)
        if (getenv(count_variables[i].name))
            return &count_variables[i];
    return NULL;
}

int singleton_warning_check(struct launch_info *info)
{
    const struct count_variable *variable = find_count_variable();
    if (!variable)
        return MPI_SUCCESS;
    info->is_run_by_a_rank = rank_ancestor_has_same(variable->name);
    const char *value = getenv(variable->name);
    long count = value ? strtol(value, NULL, 10) : 0;
    if (info->is_run_by_a_rank || count < 2 || settings.on_singleton == ON_SINGLETON_OFF)
        return MPI_SUCCESS;
    if (settings.on_singleton == ON_SINGLETON_ABORT)
        return error_detail(MPI_ERR_OTHER,
                            "this process is one of several (%s is %ld), and cannot join the others; %s",
                            variable->name, count, variable->advice);
    char line[400];
    snprintf(
        line, sizeof line,
        "this process is one of several (%s is %ld), but cannot join the others and runs as a job of one "
        "rank; %s (EXEUNT_ON_SINGLETON=off silences this)",
        variable->name, count, variable->advice);
    pmi_print(line);
    return MPI_SUCCESS;
}
