/* What ends a wait for a message from MPI_ANY_SOURCE, which no one process's end does by itself. Call with
 * the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/engine/library_engine.h"

/* A possible sender whose failure has not been acknowledged, or NULL. */
struct process *wildcard_find_failed(struct comm *comm);
static inline struct process *wildcard_failed_sender(struct comm *comm)
{
    return likely(library_engine->ended_count <= comm->acknowledged) ? NULL : wildcard_find_failed(comm);
}

/* For a stalled wait: an explained error if every possible sender has ended or is in MPI_Finalize. */
int wildcard_diagnose(const struct comm *comm);

/* Functions for the request class of a transfer whose parent is a communicator. */
struct request;
int wildcard_interruption(struct request *request);
int wildcard_diagnose_request(struct request *request);
