/* What initialization and finalization tell the chapter on dynamic processes, which includes nothing of
 * theirs. Call from inside the gate, except where a function says otherwise. */
#pragma once

#include "base/link.h"
#include "ft/news.h"

/* This process's own world. */
struct home {
    uint32_t size;
    const struct member *members; /* by rank, as given to service_start */
    int link;                     /* negative if mpiexec did not start this process */
    const char *address;          /* numeric; what the service and the fabric listen on */
};

/* Call after service_start, once every process of the world has a record with its contact. Copies all. */
void dynamic_open(const struct home *home);

/* Call last in MPI_Init, after comm_open_world. In a spawned world it is collective and makes the parent
 * communicator; elsewhere it does nothing. After an error, which is explained, the process should exit as one
 * that failed, since an abort would end its parents too. */
int dynamic_meet_parent(void);

/* Pass on every message that comes over the link. For the service thread, outside the gate. */
void dynamic_hear(const struct link_message *message, const void *payload, size_t bytes);

/* Whether this process is connected to another world directly. */
bool dynamic_is_connected(void);

/* Withdraws ports and names, and forgets the other worlds. Call after the wait in MPI_Finalize and the
 * abandoning of communicators, before service_stop and engine_close. */
void dynamic_close(void);
