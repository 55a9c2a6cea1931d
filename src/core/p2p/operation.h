/* A send or receive that a user has a request for. It comes from a pool, and goes back when its request is
 * released. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"
#include "core/p2p/p2p.h"
#include "core/runtime/free_list.h"

struct operation {
    struct transfer transfer; /* its request's parent is the communicator */
    struct buffer buffer;
    int rank, tag; /* of a persistent one */
    enum send_mode mode;
};

extern struct free_list operation_pool;

/* Takes references to the communicator and the datatype. */
static inline struct operation *operation_create(const struct request_class *class, struct comm *comm,
                                                 const struct buffer *buffer)
{
    struct operation *operation = free_list_take(&operation_pool, sizeof *operation);
    request_create(&operation->transfer.request, class, &comm_retain(comm)->object);
    datatype_retain(buffer->datatype);
    operation->buffer = *buffer;
    return operation;
}

/* Functions for request classes. */
void operation_release(struct request *request);
int operation_cancel(struct request *request);

static inline struct operation *operation_of(struct request *request)
{
    return container_of(request, struct operation, transfer.request);
}

static inline struct comm *request_comm(const struct request *request)
{
    return (struct comm *)request->parent;
}

static inline struct envelope envelope_to(const struct comm *comm, int destination, int tag)
{
    return (struct envelope){comm->messages, comm->peers->members[destination], comm->rank, tag};
}

static inline struct envelope envelope_from(const struct comm *comm, int source, int tag)
{
    return (struct envelope){comm->messages, source == MPI_ANY_SOURCE ? NULL : comm->peers->members[source],
                             source, tag};
}

/* Completes an operation with MPI_PROC_NULL, which fails only on a revoked communicator. */
void operation_complete_with_nobody(struct transfer *transfer);

/* Has the error of this call raised on the object, which is kept alive if it is a freed communicator. */
void operation_set_error_object(struct object *parent);
