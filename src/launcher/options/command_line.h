/* mpiexec's command line. A flag that is a setting becomes its EXEUNT_ variable, which the ranks inherit.
 * option_table.c has the other options. This folder runs before any thread starts, and what it allocates
 * lasts until mpiexec exits. */
#pragma once

#include "launcher/policy/placement.h"

#include <sys/types.h>

struct command_line {
    struct launch_plan plan;
    struct host_list hosts;
    struct rank_mapping mapping;
    unsigned universe_size; /* 0 if it is not given */
    pid_t parent_pid;       /* of the process whose MPI_Comm_spawn runs this mpiexec, or 0 */
    pid_t where_pid;        /* of the mpiexec that --where asks, or 0 */
    unsigned max_restarts;
    unsigned spare_host_count;
    bool sweeps;
};

/* Exits after --help and --version, and with one line for bad usage. */
void command_line_parse(int argc, char **argv, struct command_line *options);
