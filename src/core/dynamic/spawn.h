/* MPI_Comm_spawn and MPI_Comm_spawn_multiple: the root opens a port and has the launcher start a world, which
 * connects to it in MPI_Init (parent_comm.h). Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/pmi/pmi.h"

int spawn_one(const char *command, char **argv, int count, MPI_Info info, int root, struct comm *comm,
              struct comm **result, int *codes);
int spawn_multiple(int count, char **commands, char ***argvs, const int *counts, const MPI_Info *infos,
                   int root, struct comm *comm, struct comm **result, int *codes);

/* What is to be started. It counts only at the root. */
struct spawn_request {
    /* Has the launcher start a world that connects to the port. */
    int (*launch)(struct spawn_request *request, const char *port, struct pmi_spawned *spawned);
    int process_count; /* spawn_world gives every member the root's, or 0 if nothing was to be started */
};

/* The collective part of every call that starts a world. Gives the intercommunicator to it. */
int spawn_world(struct spawn_request *request, int root, struct comm *comm, struct comm **result);
