/* A request to mpiexec, and the wait for its answer. Call with the global lock held, and only with a link. */
#pragma once

#include "base/agent_link.h"

#include <mpi.h>

struct answer {
    struct process_id subject;
    char text[2 * MPI_MAX_PORT_NAME + 1];
};

void launcher_rpc_call(enum link_type type, const void *payload, size_t bytes, struct answer *answer);
