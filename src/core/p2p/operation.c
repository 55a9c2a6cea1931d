#include "core/p2p/operation.h"

#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

struct free_list operation_pool;

void operation_release(struct request *request)
{
    struct operation *operation = operation_of(request);
    object_destroy(&request->object);
    datatype_release(operation->buffer.datatype);
    comm_release(request_comm(request));
    free_list_put(&operation_pool, operation);
}

int operation_cancel(struct request *request)
{
    transfer_cancel(&operation_of(request)->transfer);
    return MPI_SUCCESS;
}

void operation_complete_with_nobody(struct transfer *transfer)
{
    transfer->envelope.peer = NULL;
    transfer->request.source = MPI_PROC_NULL;
    request_complete(library_progress, &transfer->request, request_comm(&transfer->request)->messages->error);
}

void operation_set_error_object(struct object *parent)
{
    static THREAD_LOCAL struct comm *held;
    struct comm *former = held;
    held = parent && parent->kind == OBJECT_COMM && ((struct comm *)parent)->freed
               ? comm_retain((struct comm *)parent)
               : NULL;
    if (former)
        comm_release(former);
    error_object_set(parent);
}
