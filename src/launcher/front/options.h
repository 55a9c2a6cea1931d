/* mpiexec's command line. A flag that is a setting becomes its EXEUNT_ variable, which the ranks inherit. */
#pragma once

#include "launcher/front/hosts.h"

#include <sys/types.h>

struct options {
    struct plan plan;
    struct host_list hosts;
    struct mapping mapping;
    unsigned universe_size; /* 0 if it is not given */
    pid_t parent_pid;       /* of the process whose MPI_Comm_spawn runs this mpiexec, or 0 */
    bool sweeps;
};

/* Exits after --help and --version, and with one line for bad usage. */
void options_read(int argc, char **argv, struct options *options);
