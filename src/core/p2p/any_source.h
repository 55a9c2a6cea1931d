/* Errors of a wait for a message from MPI_ANY_SOURCE. Such a receive has no peer, so the engine does not fail
 * it when a process terminates. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/engine/library_engine.h"

/* A possible sender whose failure has not been acknowledged, or NULL. */
struct process *any_source_find_failed(struct comm *comm);
static inline struct process *any_source_failed_sender(struct comm *comm)
{
    return likely(library_engine->terminated_count <= comm->acknowledged) ? NULL
                                                                          : any_source_find_failed(comm);
}

/* For a stalled wait: an explained error if every possible sender has terminated or is in MPI_Finalize. */
int any_source_diagnose(const struct comm *comm);

/* Functions for the request class of a transfer whose parent is a communicator. */
struct request;
int any_source_interruption(struct request *request);
int any_source_diagnose_request(struct request *request);
