/* A request to mpiexec, and the wait for its reply. The service thread receives the reply, and hands it to
 * the thread that waits. */
#pragma once

#include "base/agent_link.h"

#include <mpi.h>

enum { MPIEXEC_MAX_REPLY_BYTES = 2 * MPI_MAX_PORT_NAME };

struct mpiexec_reply {
    struct process_id subject;
    int descriptor; /* that came with it, or -1. It is the caller's */
    char text[MPIEXEC_MAX_REPLY_BYTES + 1];
};

/* Call with the global lock held. */
struct mpiexec_reply mpiexec_rpc_call(int link, enum link_type type, const void *payload, size_t bytes);

/* For the service thread, without the global lock. */
void mpiexec_rpc_on_reply(const struct link_message *message, const void *payload, size_t bytes,
                          int descriptor);
