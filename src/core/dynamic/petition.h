/* A request to mpiexec, and the wait for its answer. Call from inside the gate, and only with a link. */
#pragma once

#include "base/link.h"

#include <mpi.h>

struct answer {
    struct process_id subject;
    char text[2 * MPI_MAX_PORT_NAME + 1];
};

void petition_send(enum link_type type, const void *payload, size_t bytes, struct answer *answer);
