/* MPI_Comm_spawn and MPI_Comm_spawn_multiple: the root opens a port and has the launcher start a world, which
 * connects to it in MPI_Init (parent_comm.h). Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

int spawn_one(const char *command, char **argv, int count, MPI_Info info, int root, struct comm *comm,
              struct comm **result, int *codes);
int spawn_multiple(int count, char **commands, char ***argvs, const int *counts, const MPI_Info *infos,
                   int root, struct comm *comm, struct comm **result, int *codes);
