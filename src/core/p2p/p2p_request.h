/* A send or receive that a user has a request for. It comes from a pool, and goes back when its request is
 * released. Call with the global lock held. */
#pragma once

#include "base/tracepoint.h"
#include "core/engine/transfer.h"
#include "core/p2p/send.h"
#include "core/runtime/free_list.h"

struct p2p_request {
    struct transfer transfer; /* its request's parent is the communicator */
    struct buffer buffer;
    int rank, tag; /* of the peer and the message, for MPI_Start */
    enum send_mode mode;
};

extern struct free_list p2p_request_pool;

/* Takes references to the communicator and the datatype. */
static inline struct p2p_request *p2p_request_create(const struct request_class *class, struct comm *comm,
                                                     const struct buffer *buffer)
{
    struct p2p_request *operation = free_list_take(&p2p_request_pool, sizeof *operation);
    request_create(&operation->transfer.request, class, &comm_retain(comm)->object);
    datatype_retain(buffer->datatype);
    operation->buffer = *buffer;
    return operation;
}

/* Functions for request classes. */
void p2p_request_release(struct request *request);
int p2p_request_cancel(struct request *request);

static inline struct p2p_request *p2p_request_of(struct request *request)
{
    return container_of(request, struct p2p_request, transfer.request);
}

static inline struct comm *request_comm(const struct request *request)
{
    return (struct comm *)request->parent;
}

static inline struct envelope envelope_to(const struct comm *comm, int destination, int tag)
{
    return (struct envelope){.context = comm->messages,
                             .peer = group_process(comm->peers, destination),
                             .source = comm->rank,
                             .tag = tag};
}

static inline struct envelope envelope_from(const struct comm *comm, int source, int tag)
{
    struct process *peer = NULL;
    if (source == MPI_ANY_SOURCE)
        trace_wildcard();
    else
        peer = group_process(comm->peers, source);
    return (struct envelope){.context = comm->messages, .peer = peer, .source = source, .tag = tag};
}

/* Completes an operation with MPI_PROC_NULL, which fails only on a revoked communicator. */
void p2p_complete_proc_null(struct transfer *transfer);

/* Chooses the object whose error handler gets the error of this call. The request that is being reported may
 * hold the last reference to a freed communicator, so that is kept alive until this thread's next error. */
void p2p_set_error_object(struct object *parent);
